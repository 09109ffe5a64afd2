// Package local is the embedded scheduler for one Linux machine.
package local

import (
	"context"
	"errors"
	"time"

	"portico/internal/resources"
	"portico/internal/sched"
	"portico/internal/state"
)

// KeeperCommand is the hidden subcommand whose arguments go to Keep.
const KeeperCommand = "__keep"

// Options set up a Scheduler.
type Options struct {
	Dir    state.Dir
	User   string
	CPUs   int
	Memory resources.Size
}

// Scheduler runs jobs on this machine.
type Scheduler struct{}

// New does no I/O.
func New(Options) *Scheduler { return &Scheduler{} }

// Keep is the hidden subcommand.
func Keep([]string) error { return errors.ErrUnsupported }

func (*Scheduler) Traits() sched.Traits {
	return sched.Traits{Kind: "local", Poll: time.Second, OneMachine: true}
}
func (*Scheduler) Submit(context.Context, sched.Spec) (sched.ID, error) {
	return "", errors.ErrUnsupported
}
func (*Scheduler) Queue(context.Context, bool) ([]sched.Job, error)              { return nil, nil }
func (*Scheduler) Jobs(context.Context, []sched.ID) ([]sched.Job, error)         { return nil, nil }
func (*Scheduler) History(context.Context, time.Time, bool) ([]sched.Job, error) { return nil, nil }
func (*Scheduler) Cancel(context.Context, []sched.ID) error                      { return errors.ErrUnsupported }
func (*Scheduler) Hold(context.Context, []sched.ID) error                        { return errors.ErrUnsupported }
func (*Scheduler) Release(context.Context, []sched.ID) error                     { return errors.ErrUnsupported }
func (*Scheduler) Cluster(context.Context) (sched.Cluster, error)                { return sched.Cluster{}, nil }
