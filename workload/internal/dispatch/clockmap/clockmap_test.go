package clockmap

import (
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gpuspin/gpuspin/test/seeded"
)

const window = int64(100e6)

func TestOffsetIsCausalAndWithinItsError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.Int64Range(-1e15, 1e15).Draw(t, "offset")
		drift := rapid.Float64Range(-15e-6, 15e-6).Draw(t, "drift")
		truth := func(host int64) int64 { return base + int64(drift*float64(host)) }
		m := New()
		for w := range rapid.Int64Range(1, 60).Draw(t, "windows") {
			// A kernel of no length, between its launch and the sight of its record.
			at := 1e9 + w*window
			launched, seen := at-rapid.Int64Range(3e3, 50e6).Draw(t, "latency"), at+rapid.Int64Range(3e3, 2e6).Draw(t, "delay")
			device := at - truth(at)
			m.After(device, launched)
			m.Before(device, seen)
			offset := m.Close(at + window/2)
			if mapped := device + offset; mapped < launched || mapped > seen {
				t.Fatalf("window %d maps to %d, outside %d to %d", w, mapped, launched, seen)
			}
			if wrong := max(offset-truth(at), truth(at)-offset); wrong > m.MaxError {
				t.Fatalf("window %d is wrong by %d, and claims %d", w, wrong, m.MaxError)
			}
		}
	})
}

func TestBacklogDoesNotMoveTheOffset(t *testing.T) {
	m := New()
	for w := range int64(20) {
		latency := int64(5e3)
		if w > 0 {
			latency = 50e6
		}
		m.After(w*window, 777+w*window-latency)
		m.Before(w*window, 777+w*window+5e3)
		if offset := m.Close(w * window); offset != 777 {
			t.Fatalf("window %d has offset %d, want 777", w, offset)
		}
	}
}

func TestBoundsThatConflictKeepLaunchesFirst(t *testing.T) {
	m := New()
	m.After(0, 1000)
	m.Before(5000, 5600)
	if offset := m.Close(0); offset != 1000 || m.MaxError != 400 {
		t.Errorf("offset %d with error %d, want 1000 and 400", offset, m.MaxError)
	}
}

func TestRecordsOffsetNeverFallsUnderWorkInFlight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const truth = 777
		m, least := New(), int64(-unbounded)
		for w := range rapid.Int64Range(1, 60).Draw(t, "windows") {
			early, late := rapid.Int64Range(0, 50e6).Draw(t, "latency"), rapid.Int64Range(0, 2e6).Draw(t, "delay")
			m.After(w*window, truth+w*window-early)
			m.Before(w*window, truth+w*window+late)
			m.Close(w * window)
			inFlight := rapid.Bool().Draw(t, "in flight")
			offset := m.ForRecords(inFlight)
			if offset < max(least, truth-early, truth-m.MaxError) || offset > truth+min(late, m.MaxError) {
				t.Fatalf("window %d has offset %d after %d, with an error of %d", w, offset, least, m.MaxError)
			}
			least = -unbounded
			if inFlight {
				least = offset
			}
		}
	})
}
