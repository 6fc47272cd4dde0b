package progress

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestProgressShowsTheWholeTimeBeforeTheFirstPercent(t *testing.T) {
	var screen strings.Builder
	bar := &Bar{out: &screen, showAt: time.Now().Add(showAfter - time.Hour)}
	bar.Set(0.001)
	bar.Close()
	if got := screen.String(); !strings.Contains(got, "1h0m") || !strings.Contains(got, " 0%") {
		t.Errorf("drew %q", got)
	}
}

func TestABlockedOutputHoldsUpNoCallerAndKeepsItsOrder(t *testing.T) {
	bar, blocked := New(io.Discard), make(chan struct{})
	var printed []int
	for i := range 2 * mostWaiting {
		bar.Hide(func() {
			<-blocked
			printed = append(printed, i)
		})
	}
	close(blocked)
	bar.Close()
	bar.Hide(func() { printed = append(printed, mostWaiting) })
	if len(printed) != mostWaiting+1 || !slices.IsSorted(printed) {
		t.Errorf("printed %v", printed)
	}
}
