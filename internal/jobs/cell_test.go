package jobs

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A counter answers each question with its number, after a while.
type counter struct {
	asked, takes atomic.Int64
	fails        atomic.Bool
}

func (c *counter) cell(takes time.Duration) *cell[int64] {
	c.takes.Store(int64(takes))
	return newCell(every(10*time.Second), func(context.Context) (int64, error) {
		n := c.asked.Add(1)
		if time.Sleep(time.Duration(c.takes.Load())); c.fails.Load() {
			return 0, errors.New("down")
		}
		return n, nil
	}, nil)
}

func TestCallersShareOneQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source counter
		c := source.cell(time.Second)
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() {
				if n, age := c.get(t.Context()); n != 1 || age.Stale {
					t.Errorf("got %d, %+v", n, age)
				}
			})
		}
		group.Wait()
		time.Sleep(time.Hour)
		equal(t, source.asked.Load(), 1)
	})
}

func TestAnAnswerFromBeforeAChangeIsNotEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(counter).cell(time.Second)
		time.AfterFunc(time.Second/2, c.expire)
		n, _ := c.get(t.Context())
		equal(t, n, 2)
	})
}

func TestFailuresKeepTheAnswerAndBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source counter
		c := source.cell(0)
		_, first := c.get(t.Context())
		source.fails.Store(true)
		for range 100 {
			time.Sleep(time.Second)
			c.get(t.Context())
		}
		n, age := c.peek()
		equal(t, n == 1 && age.Stale && age.Err != nil && age.AsOf.Equal(first.AsOf), true)
		equal(t, source.asked.Load(), 6) // at 0, 10, 20, 40, 70 and 100 s
		source.fails.Store(false)
		time.Sleep(30 * time.Second)
		_, age = c.get(t.Context())
		equal(t, age.Stale, false)
	})
}

func TestACallerInAHurryDoesNotWaitForAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var source counter
		c := source.cell(0)
		c.get(t.Context())
		source.takes.Store(int64(time.Minute))
		time.Sleep(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		began := time.Now()
		n, age := c.get(ctx)
		equal(t, n == 1 && age.Stale, true)
		equal(t, time.Since(began), patience)
		time.Sleep(time.Minute)
	})
}
