// Package progress draws a progress bar on a terminal.
package progress

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	showAfter   = time.Second
	steps       = 1000
	mostWaiting = 1000
)

// A Bar appears only on a terminal, and only once a run proves long. It writes
// on other goroutines, so a paused terminal or a full pipe cannot hold up a run.
type Bar struct {
	out    io.Writer
	showAt time.Time // zero for never

	bar *progressbar.ProgressBar

	writes  sync.WaitGroup
	waiting atomic.Int64

	mu     sync.Mutex
	closed bool
	// last is closed when the latest write is done.
	last chan struct{}
}

// New returns a bar that draws on out, if that is a terminal.
func New(out io.Writer) *Bar {
	p := &Bar{out: out}
	if OnTerminal(out) {
		p.showAt = time.Now().Add(showAfter)
	}
	return p
}

// OnTerminal reports whether a bar would be drawn on out.
func OnTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Set takes the share of the work that is done, from 0 to 1.
func (p *Bar) Set(done float64) {
	if !p.showAt.IsZero() && time.Now().After(p.showAt) && p.waiting.Load() == 0 {
		p.later(func() { p.draw(done) })
	}
}

func (p *Bar) draw(done float64) {
	if p.bar == nil {
		p.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(p.out),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	// A bar that reached its end would stay on the screen. Drawing errors do not matter.
	_ = p.bar.Set(min(int(done*steps), steps-1))
	// Set draws only at each new percent, which in a soak test is minutes apart.
	p.bar.Describe((time.Since(p.showAt) + showAfter).Truncate(time.Second).String())
}

// Hide clears the bar while write prints, so that the two do not share a line.
// Until Close it does not wait for write, and drops it if too many are waiting.
func (p *Bar) Hide(write func()) {
	if !p.later(func() { p.clear(); write() }) {
		p.writes.Wait()
		write()
	}
}

// Close waits for all that was written, and removes the bar for good.
func (p *Bar) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.writes.Wait()
	p.clear()
}

// later runs writes in order, off the caller's goroutine. It is false after Close.
func (p *Bar) later(write func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.waiting.Load() == mostWaiting {
		return !p.closed
	}
	previous, done := p.last, make(chan struct{})
	p.last = done
	p.waiting.Add(1)
	p.writes.Go(func() {
		if previous != nil {
			<-previous
		}
		write()
		p.waiting.Add(-1)
		close(done)
	})
	return true
}

func (p *Bar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
