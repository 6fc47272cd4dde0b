package delivery

import (
	"context"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
)

// A background sends on a goroutine of its own, so that a receiver never holds
// up the sinks. Calls that come while it is busy count as one.
type background struct {
	wake, done chan struct{}
	cancel     context.CancelFunc
}

// startBackground tells notice of the first failure, since the next attempts will make up for it.
func startBackground(ctx context.Context, what string, notice func(string), send func(context.Context) error) *background {
	ctx, cancel := context.WithCancel(ctx)
	b := &background{wake: make(chan struct{}, 1), done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(b.done)
		told := false
		for range b.wake {
			if err := send(ctx); err != nil && ctx.Err() == nil && !told {
				told = true
				notice(what + " are not arriving, and each interval will try again: " + setting.ForCommandLine(err))
			}
		}
	}()
	return b
}

func (b *background) poke() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// stop gives a request that is on its way a moment to be answered, which saves
// sending it twice. No poke may follow.
func (b *background) stop() {
	if b == nil {
		return
	}
	const moment = 2 * time.Second
	defer time.AfterFunc(moment, b.cancel).Stop()
	close(b.wake)
	<-b.done
	b.cancel()
}
