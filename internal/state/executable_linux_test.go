package state_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"portico/internal/state"
)

func succeed[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func expire(t *testing.T, program string) {
	t.Helper()
	old := time.Now().Add(-2 * state.ExecutableLease)
	if err := os.Chtimes(filepath.Dir(program), old, old); err != nil {
		t.Fatal(err)
	}
}

func TestExecutableIsCopiedOnceAndItsLeaseRenewed(t *testing.T) {
	dir := state.Dir(t.TempDir())
	path := succeed(dir.Executable())(t)
	if !bytes.Equal(succeed(os.ReadFile(path))(t), succeed(os.ReadFile("/proc/self/exe"))(t)) {
		t.Error("the copy differs from the binary")
	}
	first := succeed(os.Stat(path))(t)
	expire(t, path)
	if !os.SameFile(first, succeed(os.Stat(succeed(dir.Executable())(t)))(t)) {
		t.Error("the binary was copied again")
	}
	if age := time.Since(succeed(os.Stat(filepath.Dir(path)))(t).ModTime()); age > state.ExecutableLease {
		t.Errorf("the lease is %s old", age)
	}
}

func TestExecutablePrunesOnlyUnusedCopies(t *testing.T) {
	dir := state.Dir(t.TempDir())
	bash := succeed(os.ReadFile(succeed(exec.LookPath("bash"))(t)))(t)
	plant := func(hash string) string {
		path := filepath.Join(string(dir), "bin", hash, "portico")
		succeed(0, os.MkdirAll(filepath.Dir(path), 0o700))(t)
		succeed(0, os.WriteFile(path, bash, 0o700))(t)
		return path
	}
	leased, unused, running := plant("leased"), plant("unused"), plant("running")
	script := succeed(dir.Script("hello", "#!/bin/sh\n"))(t)
	for _, path := range []string{unused, running, script} {
		expire(t, path)
	}
	cmd := exec.CommandContext(t.Context(), running, "-c", "read")
	stdin := succeed(cmd.StdinPipe())(t)
	succeed(0, cmd.Start())(t)
	defer func() { _, _ = stdin.Close(), cmd.Wait() }()

	succeed(dir.Executable())(t)
	for path, want := range map[string]bool{leased: true, running: true, script: true, unused: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: kept is %v, want %v", path, err == nil, want)
		}
	}
}

func TestScriptRunsDespiteNoexec(t *testing.T) {
	dir := state.Dir(t.TempDir())
	if err := syscall.Mount("tmpfs", string(dir), "tmpfs", syscall.MS_NOEXEC, "size=1m"); err != nil {
		t.Skipf("mounting a noexec folder needs root: %v", err)
	}
	defer func() { _ = syscall.Unmount(string(dir), syscall.MNT_DETACH) }()
	runtime := succeed(dir.Runtime())(t)
	defer func() { _ = os.RemoveAll(string(runtime)) }()
	path := succeed(dir.Script("hello", "#!/bin/sh\necho hello\n"))(t)
	if out := succeed(exec.CommandContext(t.Context(), path).Output())(t); string(out) != "hello\n" {
		t.Errorf("the script printed %q", out)
	}
}
