package jobs

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func logFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	equal(t, os.WriteFile(path, []byte(content), 0o600), nil)
	return path
}

func TestReadLog(t *testing.T) {
	const content = "one\ntwo\nthree\n"
	path := logFile(t, content)
	for _, c := range []struct {
		LogRange
		want string
	}{
		{LogRange{}, content},
		{LogRange{Limit: 8}, "three\n"},
		{LogRange{Limit: 3}, "ee\n"},
		{LogRange{Before: new(int64(8))}, "one\ntwo\n"},
		{LogRange{From: new(int64(5)), Limit: 4}, "wo\nt"},
		{LogRange{From: new(int64(14))}, ""},
		{LogRange{From: new(int64(99))}, content},
	} {
		log, err := ReadLog(path, c.LogRange)
		equal(t, err, nil)
		equal(t, string(log.Data), c.want)
		equal(t, content[log.Start:log.End], c.want)
	}
}

func TestOnlyPlainFilesAreLogs(t *testing.T) {
	dir := t.TempDir()
	equal(t, syscall.Mkfifo(dir+"/pipe", 0o600), nil)
	for _, path := range []string{dir, dir + "/pipe", dir + "/missing", "/dev/zero"} {
		if log, err := ReadLog(path, LogRange{}); log.Exists || err != nil {
			t.Errorf("%s gave %+v, %v", path, log, err)
		}
	}
}

func TestLastLines(t *testing.T) {
	long := strings.Repeat("x", DefaultLogRead-1) + "\n"
	for _, lines := range [][]string{nil, {"\n"}, {"a\n", "\n", "b"}, {"a\n", long, long, "b\n"}} {
		content := strings.Join(lines, "")
		path := logFile(t, content)
		for n := range 6 {
			start, err := LastLines(path, n)
			equal(t, err, nil)
			equal(t, len(content[start:]), len(strings.Join(lines[max(len(lines)-n, 0):], "")))
		}
	}
}
