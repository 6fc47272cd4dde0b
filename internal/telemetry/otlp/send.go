package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// requestsInFlight hides a distant receiver's round trip, and bounds memory.
const requestsInFlight = 4

// ErrRejected is wrapped by the error of a delivery that went to its end, and
// of which the receiver refused some spans.
var ErrRejected = errors.New("it rejected")

// Receipt is what a receiver acknowledged.
type Receipt struct {
	Delivered uint64
	// Warning is the first remark that came with a full acceptance.
	Warning string
}

// Send delivers the spans that produce makes, holding it back to the
// receiver's pace. The error is nil only if every span was acknowledged, and
// the receipt is true either way.
func (r *Receiver) Send(ctx context.Context, produce func(Writer) error) (Receipt, error) {
	client, err := r.connect(ctx)
	if err != nil {
		return Receipt{}, errors.New(r.explain(err.Error()))
	}
	defer client.close(ctx)
	s := &sender{receiver: r, client: client, limit: chunkBytes}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(requestsInFlight)
	spans := &chunker{encode: appendWireSpan, emit: func(c chunk) error {
		requests.Go(func() error {
			defer c.release()
			return s.deliver(ctx, c)
		})
		return context.Cause(ctx)
	}}
	err = produce(spans)
	if err == nil {
		err = spans.flush()
	}
	err = cmp.Or(requests.Wait(), err)
	if err == nil && s.rejected > 0 {
		err = fmt.Errorf("%w %s: %s", ErrRejected, quantity.Plural(s.rejected, "span"), s.rejection)
	}
	return s.receipt, err
}

type sender struct {
	receiver *Receiver
	client   *client

	mu      sync.Mutex
	receipt Receipt
	// limit is the largest request that the receiver has not refused for its size.
	limit        int
	lastProgress time.Time
	rejected     uint64
	rejection    string
}

// deliver sends a chunk in as many requests as the receiver's size limit needs.
func (s *sender) deliver(ctx context.Context, rest chunk) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("internal error: %v", value)
		}
	}()
	for len(rest) > 0 {
		s.mu.Lock()
		limit := s.limit
		s.mu.Unlock()
		head, tail := rest.cut(limit)
		a, err := s.request(ctx, head)
		if err != nil {
			return err
		}
		if err := s.count(head, a); err != nil {
			return err
		}
		if a.accepted {
			rest = tail
		}
	}
	return nil
}

// request gives up once neither it nor any other has made progress for a while.
func (s *sender) request(parent context.Context, spans chunk) (answer, error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	go func() {
		defer cancel()
		for wait := s.receiver.idleTimeout; wait > 0; wait = s.idleTimeLeft() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
	}()
	a := s.client.upload(ctx, spans)
	switch {
	case a.accepted || ctx.Err() == nil:
		return a, nil
	case parent.Err() != nil && a.problem == "":
		return a, context.Cause(parent)
	case parent.Err() != nil:
		return a, fmt.Errorf("%w, after: %s", context.Cause(parent), s.receiver.explain(a.problem))
	}
	problem := s.receiver.explain(cmp.Or(a.problem, "no answer"))
	if a.unconnected {
		problem += s.receiver.grpcCure(parent)
	}
	return a, fmt.Errorf("it took nothing for %v: %s", s.receiver.idleTimeout, problem)
}

func (s *sender) idleTimeLeft() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Until(s.lastProgress.Add(s.receiver.idleTimeout))
}

// count adds up an answer, and returns an error if there is no point in going on.
func (s *sender) count(request chunk, a answer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	bytes, spans := request.size()
	problem := ""
	if a.problem != "" {
		problem = s.receiver.explain(a.problem)
	}
	switch {
	case a.tooLarge && spans > 1:
		s.limit = min(s.limit, bytes/2)
		return nil
	case a.tooLarge:
		return fmt.Errorf("a single span of %s bytes is over its size limit: %s", quantity.Count(uint64(bytes-groupBytes)), problem)
	case !a.accepted:
		return errors.New(problem)
	}
	// The specification forbids a retry after partial success. A negative
	// count is nonsense, and acknowledges nothing.
	rejected := min(uint64(a.rejected), spans)
	if rejected == 0 {
		s.receipt.Warning = cmp.Or(s.receipt.Warning, problem)
	} else {
		s.rejected += rejected
		s.rejection = cmp.Or(problem, "it gave no reason")
	}
	if rejected == spans {
		return fmt.Errorf("it rejected a whole request: %s", s.rejection)
	}
	s.receipt.Delivered += spans - rejected
	s.lastProgress = time.Now()
	return nil
}
