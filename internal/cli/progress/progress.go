// Package progress draws a progress bar on a terminal.
package progress

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	showAfter = time.Second
	steps     = 1000
)

// A Bar appears only on a terminal, and only once a run proves long.
type Bar struct {
	out    io.Writer
	showAt time.Time // zero for never

	mu  sync.Mutex
	bar *progressbar.ProgressBar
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
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.showAt.IsZero() || time.Now().Before(p.showAt) {
		return
	}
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
func (p *Bar) Hide(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	write()
}

// Close removes the bar for good.
func (p *Bar) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	p.showAt, p.bar = time.Time{}, nil
}

func (p *Bar) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
