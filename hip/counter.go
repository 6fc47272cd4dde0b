package hip

// #include "ledger.h"
import "C"

import (
	"errors"
	"sync"
)

// MaxStreams is the most streams that loops can have on one device at a time.
const MaxStreams = C.GS_MAX_STREAMS

// A counter hands out a stream's ledger slots. It lives on the device, where
// nothing may reset or read it, so the host keeps track of its value, and
// of the offset that the last stream left for ids.
type counter struct {
	index, value, idOffset uint32
}

type counterPool struct {
	mu       sync.Mutex
	returned []counter
	fresh    uint32
}

func (p *counterPool) take() (counter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.returned); n > 0 {
		c := p.returned[n-1]
		p.returned = p.returned[:n-1]
		return c, nil
	}
	if p.fresh == MaxStreams {
		return counter{}, errors.New("every ledger counter is in use, or was left by a stream that failed")
	}
	p.fresh++
	return counter{index: p.fresh - 1}, nil
}

// give takes back a counter whose value is certain.
func (p *counterPool) give(c counter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.returned = append(p.returned, c)
}
