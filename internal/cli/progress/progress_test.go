package progress

import (
	"strings"
	"testing"
	"time"
)

func TestProgressShowsTheWholeTimeBeforeTheFirstPercent(t *testing.T) {
	var screen strings.Builder
	bar := &Bar{out: &screen, showAt: time.Now().Add(showAfter - time.Hour)}
	bar.Set(0.001)
	if got := screen.String(); !strings.Contains(got, "1h0m") || !strings.Contains(got, " 0%") {
		t.Errorf("drew %q", got)
	}
}
