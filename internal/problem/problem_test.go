package problem_test

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"portico/internal/problem"
)

func TestFileErrors(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{
		syscall.ENOENT: "404 no_such_file", syscall.ENOTDIR: "404 no_such_file", syscall.EACCES: "403 permission_denied",
		syscall.EDQUOT: "507 quota_full", syscall.ENOSPC: "507 disk_full", syscall.EROFS: "403 read_only",
		syscall.EISDIR: "422 not_a_file", syscall.ELOOP: "422 bad_path", syscall.ENAMETOOLONG: "422 bad_path",
		syscall.EINVAL: "422 bad_path", syscall.EIO: "500 file_error",
	} {
		p := problem.From(fmt.Errorf("wrapped: %w", &fs.PathError{Op: "open", Path: "/a\x00", Err: errno}))
		if got := fmt.Sprint(p.Kind.HTTPStatus(), " ", p.Code); got != want {
			t.Errorf("%v: got %s, want %s", errno, got, want)
		}
	}
}

func TestFrom(t *testing.T) {
	cause := errors.New("cause")
	inner := problem.New(problem.Refused, "code", "It is %d.", 1).Then("Do %s.", "this").Because(cause)
	p := problem.From(fmt.Errorf("wrapped: %w", inner)).In("time")
	if p.Error() != "It is 1. Do this." || p.Field != "time" || p.Details() != "cause" || !errors.Is(p, cause) || !problem.Is(p, "code") {
		t.Errorf("got %#v", p)
	}
	if problem.From(nil) != nil || problem.From(cause).Kind != problem.Internal {
		t.Error("nil must stay nil, and any other error is internal")
	}
}
