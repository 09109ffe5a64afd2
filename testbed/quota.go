package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Quota puts a folder in the home, or with "." the home itself, on a file system
// of its own with a real quota, such as "5M". It returns the folder's path.
// Call it before Serve. It needs root and btrfs.
func (u *User) Quota(name, limit string) string {
	t := u.t
	t.Helper()
	if _, err := exec.LookPath("mkfs.btrfs"); err != nil || os.Getuid() != 0 {
		Missing(t, "root and btrfs-progs, for a quota")
	}
	run := func(args ...string) {
		t.Helper()
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", args, err, out)
		}
	}
	work, err := os.MkdirTemp("", "quota-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(work) })
	dir, image, top := u.Mkdir(name), filepath.Join(work, "image"), filepath.Join(work, "top")
	volume := filepath.Join(top, "volume")
	Must(t, os.Mkdir(top, 0o755))
	run("truncate", "--size=256M", image)
	run("mkfs.btrfs", "--quiet", image)
	if out, err := exec.Command("mount", "-o", "loop", image, top).CombinedOutput(); err != nil {
		Missing(t, "a loop mount of btrfs: "+string(out))
	}
	t.Cleanup(func() { run("umount", "--lazy", top) })
	run("btrfs", "quota", "enable", top)
	run("btrfs", "subvolume", "create", volume)
	run("cp", "--archive", dir+"/.", volume)
	run("btrfs", "filesystem", "sync", top)
	run("btrfs", "qgroup", "limit", limit, volume)
	run("mount", "--bind", volume, dir)
	t.Cleanup(func() { run("umount", "--lazy", dir) })
	return dir
}

// Fill writes to a file in the home until its quota allows not one byte more.
func (u *User) Fill(name string) {
	u.t.Helper()
	u.Exec("/bin/sh", "-c", `for size in 64K 4K 4K; do dd if=/dev/zero of="$1" bs=$size count=4096 oflag=append conv=notrunc 2>/dev/null; sync -f "$1"; done
		! head -c 64K /dev/zero >>"$1"`, "sh", u.Path(name))
}
