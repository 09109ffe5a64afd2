package files

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"portico/internal/problem"
	"portico/internal/resources"
	"portico/internal/text"
)

// State is where an operation stands.
type State string

// The states. An operation that had to pass over some files ends as Failed.
const (
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Undone    State = "undone"
)

// Amount is a number of files and folders, and the bytes in the files.
type Amount struct {
	Items int
	Bytes resources.Size
}

// Operation is the progress of one Request.
type Operation struct {
	ID          string
	Action      Action
	Subject     string // what it acts on, in words
	State       State
	Done, Total Amount   // Total grows while it is counted
	Results     []string // the paths that it made
	Err         *problem.Error
	UndoUntil   time.Time // zero if it cannot be undone now
	Ended       time.Time
}

const (
	maxRunning = 16
	// maxWaitedFor is higher, as a script may send many quick deletions at once.
	maxWaitedFor = 256
	maxKept      = 1000
	// keptFor is how long an operation that has ended can be asked about.
	keptFor = time.Hour
)

var errCancelled = errors.New("cancelled")

type operation struct {
	service *Service
	ctx     context.Context
	cancel  context.CancelFunc
	ended   chan struct{}

	purging sync.Mutex // held until a purge has ended

	mu sync.Mutex
	Operation
	skipped   []error // the first few
	skips     int
	durable   bool           // a copy is synced, as it may become the only one
	moved     map[stamp]bool // what a move has copied so far; nothing may then be passed over
	trash     []trashed
	dismissed bool
}

func (s *Service) newOperation(ctx context.Context) *operation {
	op := &operation{service: s, ended: make(chan struct{})}
	op.ctx, op.cancel = context.WithCancel(ctx)
	return op
}

func (op *operation) snapshot() Operation {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.Operation
}

// step counts progress, and reports whether to stop.
func (op *operation) step(items int, bytes int64) error {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.Done.Items, op.Done.Bytes = op.Done.Items+items, op.Done.Bytes+resources.Size(bytes)
	if op.ctx.Err() != nil {
		return errCancelled
	}
	return nil
}

// expect adds to the total.
func (op *operation) expect(more Amount) {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.Total.Items, op.Total.Bytes = op.Total.Items+more.Items, op.Total.Bytes+more.Bytes
}

func (op *operation) made(path string) {
	op.mu.Lock()
	defer op.mu.Unlock()
	op.Results = append(op.Results, path)
}

// skip notes a fault with one file, and returns nil if the rest should go on.
func (op *operation) skip(err error) error {
	if err == nil || op.moved != nil || errors.Is(err, errCancelled) || problem.From(err).Kind == problem.NoSpace {
		return err
	}
	if op.skips++; len(op.skipped) < 20 {
		op.skipped = append(op.skipped, err)
	}
	return nil
}

// outcome is the error that sums up the faults.
func (op *operation) outcome(err error) error {
	switch {
	case err != nil || op.skips == 0:
		return err
	case op.skips == 1 && op.Done.Items <= 1:
		return op.skipped[0]
	}
	first := problem.From(op.skipped[0])
	return problem.New(first.Kind, "some_skipped", "%s had to be passed over; the rest is done. %s", text.Count(op.skips, "item"), first.What).
		Then("%s", first.Next).Because(errors.Join(op.skipped...))
}

// Start checks a request, and carries it out in the background.
func (s *Service) Start(ctx context.Context, r Request) (Operation, error) {
	op, err := s.start(ctx, r, maxRunning)
	if err != nil {
		return Operation{}, err
	}
	return op.snapshot(), nil
}

func (s *Service) start(ctx context.Context, r Request, limit int) (*operation, error) {
	work, err := s.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	op := s.newOperation(context.WithoutCancel(ctx))
	op.Operation = Operation{ID: rand.Text()[:12], Action: r.Action, Subject: s.Subject(r.Paths), State: Running}
	s.mu.Lock()
	defer s.mu.Unlock()
	active, surplus := 0, len(s.running)-maxKept
	s.running = slices.DeleteFunc(s.running, func(other *operation) bool {
		state := other.snapshot()
		if state.State == Running {
			active++
		}
		surplus--
		return !state.busy() && (surplus >= 0 || s.since(state.Ended) > keptFor)
	})
	if active >= limit {
		op.cancel()
		return nil, problem.New(problem.Conflict, "too_many_operations", "%d file operations are running already.", active).Then("Wait for one to end.")
	}
	s.running = append(s.running, op)
	go op.run(work)
	return op, nil
}

func (op *operation) run(work func(*operation) error) {
	err := op.outcome(work(op))
	op.mu.Lock()
	switch op.Ended = time.Now(); {
	case err == nil:
		op.State = Done
	case errors.Is(err, errCancelled):
		op.State = Cancelled
	default:
		op.State, op.Err = Failed, problem.From(err)
	}
	if len(op.trash) > 0 {
		op.UndoUntil = time.Now().Add(UndoFor)
		time.AfterFunc(UndoFor, op.purge)
	}
	full := op.Err != nil && op.Err.Kind == problem.NoSpace
	op.mu.Unlock()
	op.cancel()
	close(op.ended)
	if full {
		op.service.purgeAll()
	}
}

// Do is Start and Wait together. The work is cancelled if ctx ends.
func (s *Service) Do(ctx context.Context, r Request) (Operation, error) {
	op, err := s.start(ctx, r, maxWaitedFor)
	if err != nil {
		return Operation{}, err
	}
	defer context.AfterFunc(ctx, op.cancel)()
	<-op.ended
	op.mu.Lock()
	defer op.mu.Unlock()
	op.dismissed = true // the caller reports it
	if op.Err != nil {
		return op.Operation, op.Err
	}
	if op.State == Cancelled {
		return op.Operation, problem.New(problem.Conflict, "cancelled", "The work on %s was cancelled.", op.Subject)
	}
	return op.Operation, nil
}

func (s *Service) operations() []*operation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.running)
}

func (s *Service) operation(id string) (*operation, error) {
	for _, op := range s.operations() {
		if op.ID == id {
			return op, nil
		}
	}
	return nil, problem.New(problem.NotFound, "no_such_operation", "There is no file operation %q.", id).
		Then("They are forgotten after an hour, and when Portico stops.")
}

// Operations lists those that have not been dismissed, oldest first.
func (s *Service) Operations() (all []Operation) {
	for _, op := range s.operations() {
		op.mu.Lock()
		if !op.dismissed {
			all = append(all, op.Operation)
		}
		op.mu.Unlock()
	}
	return all
}

// Wait returns the operation when it has ended, or as it stands when ctx does.
func (s *Service) Wait(ctx context.Context, id string) (Operation, error) {
	op, err := s.operation(id)
	if err != nil {
		return Operation{}, err
	}
	select {
	case <-op.ended:
	case <-ctx.Done():
	}
	return op.snapshot(), nil
}

// Cancel stops an operation that runs. It never touches one that has ended, so
// a late click cannot cost the chance to undo.
func (s *Service) Cancel(id string) error {
	op, err := s.operation(id)
	if err == nil {
		op.cancel()
	}
	return err
}

// Dismiss cancels an operation that runs. One that has ended is taken off the
// list, and can no longer be undone.
func (s *Service) Dismiss(id string) error {
	op, err := s.operation(id)
	if err != nil {
		return err
	}
	op.cancel()
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.dismissed = op.State != Running; op.dismissed {
		go op.purge()
	}
	return nil
}

// Close cancels what runs, and finishes the deletions that could still be
// undone. It gives up when ctx ends.
func (s *Service) Close(ctx context.Context) {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		for _, op := range s.operations() {
			op.cancel()
		}
		for _, op := range s.operations() {
			<-op.ended
			op.purge()
		}
	}()
	select {
	case <-finished:
	case <-ctx.Done():
	}
}
