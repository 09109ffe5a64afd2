package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"portico/testbed"
)

const transferSize = 2 << 30

// transfer downloads and uploads 2 GB that are in the page cache.
func transfer(r *run) {
	user := testbed.Local(r)
	source, err := os.Create(user.Path("source"))
	testbed.Must(r, err)
	_, err = io.CopyN(source, rand.NewChaCha8([32]byte{}), transferSize)
	testbed.Must(r, err)
	testbed.Must(r, source.Sync())
	testbed.Must(r, source.Close())
	portal := user.Serve()
	r.expect(portal.API(http.MethodGet, "/files", "").Body, "source")
	before := peakMB(r, portal.Pid)

	buffer := make([]byte, 1<<20)
	// call returns how many bytes the answer had.
	call := func(method, address string, body *os.File, status int, headers ...string) (size int64) {
		request, err := http.NewRequest(method, address, nil)
		testbed.Must(r, err)
		if body != nil {
			request.Body, request.ContentLength = body, transferSize
		}
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := http.DefaultClient.Do(request)
		testbed.Must(r, err)
		defer response.Body.Close()
		size, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, buffer)
		testbed.Must(r, err)
		r.expect(response.Status, strconv.Itoa(status))
		return size
	}
	bearer := "Bearer " + portal.Token()
	download := func(address string, headers ...string) func() time.Duration {
		return timing(func() {
			r.expect(fmt.Sprint(call(http.MethodGet, address, nil, http.StatusOK, headers...)), fmt.Sprint(transferSize))
		})
	}
	took := medians(5, download(nginx(r, user)+"/source"), download(portal.URL+"/api/v1/files/content?path=source", "Authorization", bearer))
	r.rate("Download of 2 GB", took[1], "nginx", took[0], 0.8)

	intoCopy := func(write func()) func() time.Duration {
		return func() time.Duration {
			took := timed(write)
			user.Exec("cmp", "source", "copy")
			user.Exec("sh", "-c", "rm copy; sync -f .")
			return took
		}
	}
	took = medians(3, intoCopy(func() { user.Exec("sh", "-c", "cp --reflink=never source copy && sync copy") }), intoCopy(func() {
		body, err := os.Open(source.Name())
		testbed.Must(r, err)
		call(http.MethodPost, portal.URL+"/api/v1/uploads", body, http.StatusCreated, "Authorization", bearer, "Tus-Resumable", "1.0.0",
			"Upload-Length", fmt.Sprint(transferSize), "Upload-Metadata", "filename Y29weQ==", "Content-Type", "application/offset+octet-stream")
	}))
	r.rate("Upload of 2 GB", took[1], "`cp` and `sync`", took[0], 0.6)

	after := peakMB(r, portal.Pid)
	r.report("Peak memory in these transfers", fmt.Sprintf("%.0f MB", after), fmt.Sprintf("before them %.0f MB", before), "10 MB more", after <= before+10)
}

// rate reports a transfer that must reach some share of its baseline's rate.
func (r *run) rate(what string, took time.Duration, baseline string, base time.Duration, least float64) {
	speed := func(d time.Duration) string { return fmt.Sprintf("%.0f MB/s", transferSize/(1<<20)/d.Seconds()) }
	share := float64(base) / float64(took)
	r.report(what, fmt.Sprintf("%s (%.2f×)", speed(took), share), baseline+" "+speed(base), fmt.Sprintf("at least %g×", least), share >= least)
}

// nginx serves the user's home on loopback, and returns its URL.
func nginx(r *run, user *testbed.User) string {
	program, err := exec.LookPath("nginx")
	if err != nil {
		r.Fatalf("needs nginx, as from the package nginx-light")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(r, err)
	address := free.Addr().String()
	testbed.Must(r, free.Close())
	conf := user.Write("nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
http {
	sendfile on; tcp_nopush on; access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server { listen %s; root %s; }
}`, address, user.Home))
	cmd := user.Command(program, "-p", user.Home, "-e", "stderr", "-c", conf)
	cmd.Stderr = os.Stderr
	testbed.Must(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	testbed.Eventually(r, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	return "http://" + address
}
