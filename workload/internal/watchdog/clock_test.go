package watchdog

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAClockSkipsAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock Clock
		start := clock.Now()
		for _, step := range []time.Duration{Interval, 2 * Interval, time.Hour, Interval} {
			time.Sleep(step)
			clock.Now()
		}
		if got := clock.Now() - start; start == 0 || got != 5*Interval {
			t.Errorf("it counted %v from %v", got, start)
		}
	})
}
