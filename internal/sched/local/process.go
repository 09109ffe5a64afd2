package local

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// tick is the unit of times in /proc, on every Linux that Go runs on.
const tick = 10 * time.Millisecond

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// An identity names one process, and none that later gets its id.
type identity struct {
	Boot  string `json:"boot"`
	PID   int    `json:"pid"`
	Start int64  `json:"start"` // in ticks since boot
}

// A process is what /proc says about one.
type process struct {
	identity
	parent, session int
	zombie          bool
	cpu             time.Duration // its own, and that of the children that it has reaped
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readProcess(pid int) (process, error) {
	stat, err := os.ReadFile(procPath(pid, "stat"))
	if err != nil {
		return process{}, err
	}
	// The name, in field 2, may hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return process{}, fs.ErrNotExist
	}
	field := func(n int) int64 { // numbered as in proc_pid_stat(5)
		value, _ := strconv.ParseInt(fields[n-3], 10, 64)
		return value
	}
	return process{
		identity: identity{bootID(), pid, field(22)}, parent: int(field(4)), session: int(field(6)),
		zombie: fields[0] == "Z", cpu: time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
	}, nil
}

func identify(pid int) identity {
	p, _ := readProcess(pid)
	return identity{bootID(), pid, p.Start}
}

// gone reports that the process has certainly ended: a failure to look is no proof.
func (i identity) gone() bool {
	p, err := readProcess(i.PID)
	if err != nil {
		return i.Boot != bootID() || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
	}
	return p.identity != i || p.zombie
}

func (i identity) mark() string { return fmt.Sprintf("%d.%d", i.PID, i.Start) }

func (i identity) signal(signals ...syscall.Signal) {
	// The handle is a pidfd, which stays with the process that is checked below.
	handle, err := os.FindProcess(i.PID)
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // it only closes the pidfd
	if p, err := readProcess(i.PID); err == nil && p.identity == i {
		for _, s := range signals {
			_ = handle.Signal(s)
		}
	}
}

func processIDs() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// A tree finds the descendants of this process. A stranger never becomes one,
// so a tree that is used again reads only what is new or its own.
type tree struct{ strangers map[int]bool }

// scan lists parents before their children.
func (t *tree) scan() (descendants []process) {
	known := t.strangers
	t.strangers = map[int]bool{}
	children := map[int][]process{}
	strangers := []int{0} // the parent of init
	for _, pid := range processIDs() {
		if known[pid] {
			strangers = append(strangers, pid)
		} else if p, err := readProcess(pid); err == nil && pid != os.Getpid() {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	// A process whose parent ended during the scan is in neither list, until the next.
	for i := 0; i < len(strangers); i++ {
		t.strangers[strangers[i]] = true
		for _, p := range children[strangers[i]] {
			strangers = append(strangers, p.PID)
		}
	}
	descendants = children[os.Getpid()]
	for i := 0; i < len(descendants); i++ {
		descendants = append(descendants, children[descendants[i].PID]...)
	}
	return descendants
}

// procField returns the value of a "Name: value" line of a file in /proc, or "".
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	return fieldOf(string(data), name)
}

func fieldOf(lines, name string) string {
	_, rest, _ := strings.Cut("\n"+lines, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
