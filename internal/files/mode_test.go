package files

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestModesAgreeWithChmod(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir ours theirs; mkdir ours/d theirs/d; touch ours/f theirs/f`)
	octal := rapid.StringMatching(`0?[0-7]?[0-7]{3}`)
	symbolic := rapid.StringMatching(`[ugoa]{0,2}([-+=][rwxXst]{0,3}){1,2}(,[ugoa]{1,2}[-+=][rwxXst]{0,3})?`)
	seeded(t, func(t *rapid.T) {
		start, mode := rapid.StringMatching(`0[0-7]{4}`).Draw(t, "start"), rapid.OneOf(octal, symbolic, symbolic).Draw(t, "mode")
		f.sh(`umask 0; chmod $1 ours/* theirs/*; chmod -- $2 theirs/*`, start, mode)
		f.do(Request{Action: Access, Paths: chosen("ours/d", "ours/f"), Mode: mode})
		for _, name := range []string{"/d", "/f"} {
			if got, want := f.info("ours"+name).Mode(), f.info("theirs"+name).Mode(); got != want {
				t.Fatalf("%s: got %v, want %v", name, got, want)
			}
		}
	})
}

func TestRecursiveModeAndGroup(t *testing.T) {
	f := newFixture(t)
	group := strconv.Itoa(f.secondGroup())
	f.sh(`touch outside; for d in ours theirs; do mkdir -p $d/a/b; touch $d/f $d/a/b/run; chmod 700 $d/a/b/run; ln -s ../outside $d/link; chmod 0 $d/a; done`)
	const describe = `cd $1; find . -printf '%p %m %G\n' | sort`
	for _, mode := range []string{"u+rwX,g+rX,o=", "g+s", "go-rwx"} {
		f.sh(`chmod -R $1 theirs; chgrp -hR $2 theirs; chmod -R $1 theirs`, mode, group)
		f.do(Request{Action: Access, Paths: chosen("ours"), Mode: mode, Group: group, Recursive: true})
		f.same(mode, f.sh(describe, "ours"), f.sh(describe, "theirs"))
	}
	f.same("a link's target", f.sh(`stat -c '%a %g' outside`), f.sh(`echo 644 $(id -g)`))

	modes := func() string { return strings.Join(strings.Fields(f.sh(`stat -c %a ours/a ours/a/b/run`)), " ") }
	f.do(Request{Action: Access, Paths: chosen("ours"), Mode: "00640", Recursive: true})
	f.same("a number leaves folders open", modes(), "750 640")
	f.do(Request{Action: Access, Paths: chosen("ours/a", "ours/a/b/run"), Mode: "700"})
	f.same("a folder and a file in it", modes(), "700 700")

	f.refuses("bad_mode", Request{Action: Access, Paths: chosen("ours"), Mode: "999"})
	f.refuses("no_such_group", Request{Action: Access, Paths: chosen("ours"), Group: "--no such"})
	f.refuses("permission_denied", Request{Action: Access, Paths: chosen("outside"), Group: "54321"})
}
