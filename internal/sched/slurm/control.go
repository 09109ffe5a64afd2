package slurm

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"portico/internal/command"
	"portico/internal/sched"
)

// maxIDs keeps a command line far below the kernel's limit on one argument.
const maxIDs = 2000

func idWords(ids []sched.ID) []string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = string(id)
		if strings.Contains(words[i], ":") { // Slurm prints ranges with a step, but does not take them
			var indices []string
			for index := range id.Members().All() {
				indices = append(indices, strconv.Itoa(index))
			}
			words[i] = string(id.Group()) + "_[" + strings.Join(indices, ",") + "]"
		}
	}
	return words
}

func joinIDs(ids []sched.ID) string { return strings.Join(idWords(ids), ",") }

func saysInvalidID(err error) bool {
	failure, ok := errors.AsType[*command.Error](err)
	return ok && strings.Contains(failure.Stderr, "Invalid job id specified")
}

// Cancel implements sched.Scheduler.
func (s *Scheduler) Cancel(ctx context.Context, ids []sched.ID) error {
	return s.change(ctx, ids, "scancel", "--quiet")
}

// Hold implements sched.Holder. It is a hold that the owner can lift, even
// when the owner is an administrator.
func (s *Scheduler) Hold(ctx context.Context, ids []sched.ID) error {
	return s.change(ctx, ids, "scontrol", "uhold")
}

// Release implements sched.Holder.
func (s *Scheduler) Release(ctx context.Context, ids []sched.ID) error {
	return s.change(ctx, ids, "scontrol", "release")
}

func (s *Scheduler) change(ctx context.Context, ids []sched.ID, program, verb string) error {
	for batch := range slices.Chunk(ids, maxIDs) {
		_, err := s.run(ctx, program, append([]string{verb}, idWords(batch)...)...)
		if err != nil && !onlyEnded(err) {
			return err
		}
	}
	return nil
}

// onlyEnded reports whether a command complained of nothing but jobs that have
// ended, as it does for an array with some finished members.
func onlyEnded(err error) bool {
	failure, ok := errors.AsType[*command.Error](err)
	if !ok || failure.Stopped || failure.Stderr == "" {
		return false
	}
	for line := range strings.Lines(complaints(failure.Stderr)) {
		if !strings.Contains(line, "already finished") && !strings.Contains(line, "already completing") && !strings.Contains(line, "Invalid job id") {
			return false
		}
	}
	return true
}
