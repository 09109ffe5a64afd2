package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"portico/internal/resources"
)

// account reads entries such as "5_[1-3]:pending 6:running".
func account(entries string) (jobs []Job) {
	for entry := range strings.FieldsSeq(entries) {
		id, state, _ := strings.Cut(entry, ":")
		jobs = append(jobs, Job{ID: ID(id), Members: ID(id).Members(), State: State(state)})
	}
	return jobs
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ name, first, second, want string }{
		{"the first account wins", "1:running", "1:failed 2:failed", "1:running 2:failed"},
		{"a member leaves its range", "5_1:running", "5_[1-3]:pending", "5_1:running 5_[2-3]:pending"},
		{"a member that waits again has not ended", "5_[1-3]:pending", "5_1:failed", "5_[1-3]:pending"},
		{"a member that ran is not in the cancelled range", "5_[1-3]:cancelled", "5_1:succeeded", "5_1:succeeded 5_[2-3]:cancelled"},
		{"one account alone is put right too", "5_1:succeeded 5_[1-3]:cancelled", "", "5_1:succeeded 5_[2-3]:cancelled"},
		{"any ending beats none", "5_[1-3]:cancelled", "5_3:unknown", "5_[1-3]:cancelled"},
		{"ranges overlap", "5_[3-4]:held", "5_[1-4]:pending", "5_[1-2]:pending 5_[3-4]:held"},
		{"what is left of a range may be one member", "5_1:running", "5_[1-2]:pending", "5_1:running 5_2:pending"},
		{"an array is not also a plain job", "5_1:failed", "5:failed", "5_1:failed"},
		{"nor is a heterogeneous one", "7:unknown", "7+0:running", "7+0:running"},
		{"components stand apart", "7+0:running", "7+1:failed", "7+0:running 7+1:failed"},
	} {
		var got []string
		for _, job := range Merge(account(c.first), account(c.second)) {
			got = append(got, fmt.Sprint(job.ID, ":", job.State))
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestMergeFillsInOnlyWhatStillHolds(t *testing.T) {
	old := []Job{{ID: "1", State: Cancelled, Tag: "t", Stdout: "/out", CancelledBy: "bob", Usage: &Usage{}}}
	if got := Merge(account("1:cancelled"), old)[0]; got.Tag != "t" || got.CancelledBy != "bob" || got.Usage == nil {
		t.Errorf("the same ending gave %+v", got)
	}
	if got := Merge(account("1:pending"), old)[0]; got.Stdout != "/out" || got.CancelledBy != "" || got.Usage != nil {
		t.Errorf("a job that waits again gave %+v", got)
	}
}

func TestEveryMemberStandsOnce(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		accounts, want := make([][]Job, 1+random.IntN(4)), map[string]bool{}
		for a := range accounts {
			listed := map[ID]bool{}
			for range random.IntN(6) {
				array := ID(fmt.Sprint(1 + random.IntN(2)))
				members := resources.ArrayOf(random.Perm(8)[:1+random.IntN(2)*random.IntN(7)]...)
				if id := MemberID(array, members); !listed[id] {
					listed[id], accounts[a] = true, append(accounts[a], Job{ID: id, Members: members, State: States[random.IntN(len(States))]})
					for i := range members.All() {
						want[fmt.Sprint(array, "_", i)] = true
					}
				}
			}
		}
		for _, job := range Merge(accounts...) {
			if job.ID != MemberID(job.Group(), job.Members) || !job.ID.Valid() {
				t.Fatalf("seed %d: %s stands for %s", seed, job.ID, job.Members)
			}
			for i := range job.Members.All() {
				member := fmt.Sprint(job.Group(), "_", i)
				if !want[member] {
					t.Fatalf("seed %d: %s stands twice, or was in no account", seed, member)
				}
				delete(want, member)
			}
		}
		if len(want) > 0 {
			t.Fatalf("seed %d: lost %v", seed, want)
		}
	}
}

func TestValidIDs(t *testing.T) {
	for id, want := range map[ID]bool{
		"1": true, "123_4": true, "123_[5-9,11]": true, "123+0": true,
		"": false, "0": false, "-1": false, "--all": false, "1 2": false, "1,2": false, "1\n": false, "../1": false, "1_[]": false,
	} {
		if id.Valid() != want {
			t.Errorf("%q.Valid() = %v", id, !want)
		}
	}
}
