package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"portico/internal/problem"
	"portico/testbed"
)

func TestConflicts(t *testing.T) {
	for _, action := range []Action{Copy, Move} {
		for _, to := range []string{"near", "far"} {
			t.Run(fmt.Sprint(action, " ", to), func(t *testing.T) {
				f := newFixture(t)
				f.farDir()
				f.sh(`mkdir near a b a/d $1/d; printf a >a/x.tar.gz; printf b >b/x.tar.gz; printf old >$1/x.tar.gz; printf file >b/d`, to)
				request := func(conflict Conflict, paths ...string) Request {
					return Request{Action: action, Paths: paths, To: to, Conflict: conflict}
				}
				f.refuses(Exists, request(Refuse, "a/x.tar.gz"))
				f.refuses(Exists, request(Replace, "a/d"))
				f.refuses(Exists, request(Replace, "b/d"))
				f.refuses(Exists, request(Replace, "a/x.tar.gz", "b/x.tar.gz"))
				f.refuses(Exists, request(Replace, to+"/x.tar.gz", "b/x.tar.gz"))
				f.refuses("into_itself", request(Refuse, f.sh(`cd -P $1; pwd`, to)))
				f.do(request(Skip, "a/x.tar.gz", "a/d"))
				f.do(request(Replace, to+"/x.tar.gz"))
				f.holds(to, "d/ x.tar.gz=old")
				f.holds("a", "d/ x.tar.gz=a")

				f.do(request(KeepBoth, "a/x.tar.gz", "a/d"))
				f.do(request(Replace, "b/x.tar.gz"))
				f.holds(to, "d/ d-2/ x-2.tar.gz=a x.tar.gz=b")
				f.holds("a", map[Action]string{Copy: "d/ x.tar.gz=a"}[action])
			})
		}
	}
}

func TestALinkNeverReplacesItsOwnTarget(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir a b; printf data >b/x; ln -s ../b/x a/via; ln -s via a/x`)
	for _, action := range []Action{Copy, Move} {
		f.refuses("same_file", Request{Action: action, Paths: chosen("a/x"), To: "b", Conflict: Replace})
	}
	f.holds("b", "x=data")
}

func TestAMoveAcrossFileSystemsKeepsModesTimesAndACLs(t *testing.T) {
	f := newFixture(t)
	f.needACLs()
	f.farDir()
	f.sh(`mkdir -p d/empty d/fixed; echo 1 >d/run; echo 2 >d/fixed/f; echo 3 >d/acl; ln d/run d/twin; ln -s nowhere d/link
		chmod 771 d/run; setfacl -m u:1:rw,g::- d/acl; chmod 555 d/fixed; touch -d 2001-02-03 d/run d/fixed; touch -d 2100-01-01 d/acl`)
	const describe = `cd $1; find . ! -type l -printf '%p %m %T@\n' | sort; getfacl -cn acl`
	tree, details := f.tree("d"), f.sh(describe, "d")
	op := f.do(Request{Action: Move, Paths: chosen("d", "d/run"), To: "far"})
	f.same("progress", op.Done, op.Total)
	f.do(Request{Action: Move, Paths: chosen("far/d"), To: "~", Name: "back"})
	f.holds("back", tree)
	f.same("details", f.sh(describe, "back"), details)
	f.same("left", f.listed(Query{Hidden: true})+f.tree("far"), "back far")
}

func TestAMoveThatCannotCopyAllRemovesNothing(t *testing.T) {
	f := newFixture(t)
	f.farDir()
	f.sh(`mkdir d p; printf 1 >d/a; printf 2 >d/secret; chmod 0 d/secret; printf 3 >p/a; mkfifo p/pipe`)
	f.refuses("permission_denied", Request{Action: Move, Paths: chosen("d"), To: "far"})
	f.holds("far", "")
	f.refuses("some_skipped", Request{Action: Move, Paths: chosen("p", "d"), To: "far"})
	f.holds("far", "")
	f.holds("p", "a=3 pipe->")
	f.refuses("some_skipped", Request{Action: Copy, Paths: chosen("d"), To: "far"})
	f.holds("far", "d/ d/a=1")
}

func TestAMoveLeavesWhatChangedOrAppearedMeanwhile(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir d older; printf 1 >d/log; printf 2 >d/still; printf 3 >d/swapped; printf 4 >new; printf 5 >older/f; touch -d 2001-01-01 new older/f`)
	from, err := f.entry("d")
	testbed.Must(t, err)
	op := f.newOperation(t.Context())
	op.moved = map[stamp]bool{}
	testbed.Must(t, op.copy(from, from.sibling("copy")))
	f.sh(`printf more >>d/log; mv new d/swapped; mv older d`)
	f.isProblem(f.removeCopied(from, op.moved), "changed_meanwhile")
	f.holds("d", "log=1more older/ older/f=5 swapped=4")
}

// stopAfter is a context that ends when it has been asked so many times.
type stopAfter struct {
	context.Context
	looks *int
}

func (c stopAfter) Err() error {
	if *c.looks--; *c.looks < 0 {
		return context.Canceled
	}
	return nil
}

func TestACancelAtAnyStepLeavesNoHalf(t *testing.T) {
	f := newFixture(t)
	f.farDir()
	f.sh(`mkdir -p d/e; printf 1 >d/a; printf 2 >d/e/b; tar czf d.tgz d`)
	home := f.tree(".")
	for _, r := range []Request{
		{Action: Copy, Paths: chosen("d")}, {Action: Archive, Paths: chosen("d"), Name: "d.zip"},
		{Action: Extract, Paths: chosen("d.tgz")}, {Action: Move, Paths: chosen("d")},
	} {
		r.To = "far"
		for steps := 0; ; steps++ {
			work, err := f.prepare(t.Context(), r)
			testbed.Must(t, err)
			op := f.newOperation(t.Context())
			op.ctx = stopAfter{op.ctx, new(steps)}
			if err = work(op); !errors.Is(err, errCancelled) {
				f.same(string(r.Action), fmt.Sprint(err, steps > 3), "<nil> true")
				break
			}
			f.holds(".", home)
			f.holds("far", "")
		}
		f.sh(`rm -r far/d*`)
	}
}

func TestDeleteAndUndo(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir -p d/sub keep; printf 1 >d/sub/f; printf 2 >d/a.txt; printf 3 >keep/f; ln -s ../keep d/link`)
	remove := Request{Action: Delete, Paths: chosen("d/sub", "d/sub/f", "d/a.txt", "d/link"), Undoable: true}
	op := f.do(remove)
	f.same("listed", f.listed(Query{Path: "d", Hidden: true}), "")
	f.sh(`printf new >d/a.txt; mv d moved`)
	op, err := f.Undo(op.ID)
	f.same("undone", fmt.Sprint(op.State, " ", err), "undone <nil>")
	f.holds("moved", "a-2.txt=2 a.txt=new link->../keep sub/ sub/f=1")
	_, err = f.Undo(op.ID)
	f.isProblem(err, "cannot_undo")

	f.sh(`mv moved d; chmod 500 d/sub`)
	op = f.do(remove)
	f.Close(t.Context())
	_, err = f.Undo(op.ID)
	f.isProblem(err, "cannot_undo")
	f.holds(".", "d/ d/a-2.txt=2 keep/ keep/f=3")
}

func TestAnUndoThatFailsSaysWhereTheFileIs(t *testing.T) {
	f := newFixture(t)
	f.write("d/f", "data")
	op := f.do(Request{Action: Delete, Paths: chosen("d/f"), Undoable: true})
	f.sh("chmod 555 d")
	_, err := f.Undo(op.ID)
	f.isProblem(err, "permission_denied")
	f.same("named", strings.Contains(problem.From(err).Next, f.sh("ls -A d")), true)
}

func TestWhatCannotBeDeleted(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir shut; touch shut/f; chmod 555 shut`)
	for path, code := range map[string]string{"~": "top_folder", "shut/..": "top_folder", "": "bad_path", "gone": "no_such_file", "shut/f": "permission_denied"} {
		f.refuses(code, Request{Action: Delete, Paths: chosen(path), Undoable: true})
	}
	_, err := f.movable("..")
	f.isProblem(err, "top_folder")
	f.holds(".", "shut/ shut/f=")
}

func TestAListingSweepsWhatAKilledServerLeft(t *testing.T) {
	f := newFixture(t)
	recent := fmt.Sprint(deletedPrefix, time.Now().Unix(), "-B")
	for _, name := range []string{deletedPrefix + "1000-A/f", recent, partialPrefix + "C"} {
		f.write(name, "")
	}
	gone := func(name string) {
		testbed.Eventually(t, func() error {
			f.listed(Query{})
			if _, err := os.Lstat(f.Abs(name)); err == nil {
				return errors.New(name + " is still there")
			}
			return nil
		})
	}
	gone(deletedPrefix + "1000-A")
	f.holds(".", recent+"= "+partialPrefix+"C=")
	f.since = func(t time.Time) time.Duration { return time.Since(t) + PartialsKept + time.Hour }
	gone(recent)
	gone(partialPrefix + "C")
}
