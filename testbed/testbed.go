// Package testbed runs the real portico binary for tests and benchmarks, as an
// ordinary user with a home of its own. It reaches only the Slurm that the
// testbed script started, never one that it merely finds.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
)

// T is the part of testing.TB that is used here, so that a benchmark program can supply it.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Missing skips a test that lacks a real component. With PORTICO_TEST_STRICT
// set, as in CI, it fails the test.
func Missing(t T, what string) {
	t.Helper()
	if os.Getenv("PORTICO_TEST_STRICT") != "" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// Dir is the folder of the running testbed.
func Dir(t T) string {
	t.Helper()
	dir := os.Getenv("PORTICO_TESTBED")
	if dir == "" {
		Missing(t, "Slurm from the testbed: see testbed/README.md")
	}
	return dir
}

// SlurmConf is the slurm.conf of the cluster genius, wice or solo.
func SlurmConf(t T, cluster string) string {
	t.Helper()
	return filepath.Join(Dir(t), "slurm", cluster, "slurm.conf")
}

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(file))
}

var buildDir string

// binary builds portico once, with the race detector if this program has it.
var binary = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = os.MkdirTemp("", "portico-build-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "portico")
	build := exec.Command("go", "build", "-o", path, "./cmd/portico")
	build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args, build.Env = slices.Insert(build.Args, 2, "-race"), os.Environ()
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build portico: %w\n%s", err, out)
	}
	return path, os.Chmod(buildDir, 0o755)
})

// Binary is the path of a portico that every user can run.
func Binary(t T) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	return path
}

// Close removes the binary. Call it when all tests have run.
func Close() { _ = os.RemoveAll(buildDir) }

// Must fails the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
