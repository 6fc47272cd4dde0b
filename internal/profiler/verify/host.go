package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
)

// A hostThread is what one file shows of one thread: its markers and its calls.
type hostThread struct {
	origin
	marks        []int64
	untimedMarks bool
	// markTime sums the lengths of the marks, which some tools record as ranges.
	markTime, longestMark int64
	// A range that has no end in the trace has a negative duration.
	ranges   []span
	unclosed uint64

	launches, replays, copies, syncs callList

	readMarks pile[int64]
}

// A call is what is kept of one: 16 bytes.
type call struct {
	start int64
	// length is in nanoseconds, and callList.end knows those that do not fit.
	length uint32
	// id is the low bits of the correlation id, or 0.
	id uint32
}

// A callList is a thread's calls of one role. Those that start device work are
// in the order of their ids if they are linked, and the rest in order of time.
type callList struct {
	host  *hostThread
	calls []call
	// long has the end of each very long call, by its start.
	long map[int64]int64
	// linked is true if each call should have an id: the format gives one, or some of these calls have one.
	linked bool
	// failed has the ids of the calls that returned an error, and twins counts those that were taken out for repeating an id.
	failed map[uint32]bool
	twins  uint64
	// claimed marks the calls that some kernel or copy has been matched with.
	claimed bitSet

	read pile[call]
}

func (l *callList) end(at int) int64 {
	c := l.calls[at]
	if c.length == math.MaxUint32 {
		return l.long[c.start]
	}
	return c.start + int64(c.length)
}

func (l *callList) add(r *profile.Record) {
	c := call{r.StartNs, uint32(min(max(r.EndNs-r.StartNs, 0), math.MaxUint32)), uint32(r.Correlation)}
	if c.length == math.MaxUint32 && len(l.long) < profile.MaxPlaces {
		if l.long == nil {
			l.long = map[int64]int64{}
		}
		l.long[c.start] = r.EndNs
	}
	if r.Failed && len(l.failed) < profile.MaxPlaces {
		if l.failed == nil {
			l.failed = map[uint32]bool{}
		}
		l.failed[c.id] = true
	}
	l.read.add(c)
}

func (l *callList) settle(host *hostThread, byID bool, memory *releaser) {
	l.host, l.calls = host, l.read.take(memory)
	l.linked = byID && (host.source.AllCalls || slices.ContainsFunc(l.calls, func(c call) bool { return c.id != 0 }))
	slices.SortFunc(l.calls, func(a, b call) int {
		if l.linked && a.id != b.id {
			return cmp.Compare(a.id, b.id)
		}
		return cmp.Compare(a.start, b.start)
	})
	if size := len(l.calls); l.linked {
		l.calls = slices.CompactFunc(l.calls, func(a, b call) bool { return a.id == b.id && a.id != 0 })
		l.twins = uint64(size - len(l.calls))
	}
	l.claimed = newBitSet(len(l.calls))
}

// find gives the position of the call with that id. If there is none, it is that of the last call with a lower one, or -1.
func (l *callList) find(id uint32, guess int) (at int, exact bool) {
	if uint(guess) < uint(len(l.calls)) && l.calls[guess].id == id {
		return guess, true
	}
	at, exact = slices.BinarySearchFunc(l.calls, id, func(c call, id uint32) int { return cmp.Compare(c.id, id) })
	if !exact {
		at--
	}
	return at, exact
}

// from is the position of the first call that starts at or after t, in a list that is in order of time.
func (l *callList) from(t int64) int {
	at, _ := slices.BinarySearchFunc(l.calls, t, func(c call, t int64) int { return cmp.Compare(c.start, t) })
	return at
}

func (h *hostThread) settle(memory *releaser) {
	h.marks = h.readMarks.take(memory)
	slices.Sort(h.marks)
	slices.SortFunc(h.ranges, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, l := range []*callList{&h.launches, &h.replays, &h.copies} {
		l.settle(h, true, memory)
	}
	h.syncs.settle(h, false, memory)
}

func (h *hostThread) name() string {
	if h.fields.Has(profile.HasThread) {
		return fmt.Sprintf("thread %d", h.thread)
	}
	return "the trace"
}

// hostOf finds the thread of a marker or a call that is to be kept.
func (o *observation) hostOf(r *profile.Record) (*hostThread, error) {
	// A launch has a mark, a call and at most two syncs. A graph's node is launched once more, to capture it.
	o.hostRecords++
	if ran := o.expected.kernels.most + o.expected.paused + o.expected.copyCount; o.hostRecords > 8*surplusKernels && (o.hostRecords-8*surplusKernels)/8 > ran {
		return nil, fmt.Errorf("past the limit of %s calls and markers for %s dispatches and copies: is this the trace of another run?", count(o.hostRecords-1), count(ran))
	}
	from := origin{r.Source, r.Process, r.Thread, r.Fields & (profile.HasProcess | profile.HasThread)}
	slot := &o.recentHosts[uint64(r.Thread)%uint64(len(o.recentHosts))]
	if *slot == nil || (*slot).origin != from {
		*slot = o.byOrigin[from]
	}
	if *slot == nil {
		if len(o.hosts) == profile.MaxPlaces {
			return nil, profile.ErrPlaces
		}
		*slot = &hostThread{origin: from}
		o.byOrigin[from], o.hosts = *slot, append(o.hosts, *slot)
	}
	return *slot, nil
}

// A tool may record a mark as a short range, so the text decides.
func (o *observation) addMarker(r *profile.Record) error {
	text := strings.TrimSpace(r.Name)
	if text != kernel.Mark && text != kernel.Range {
		return nil
	}
	h, err := o.hostOf(r)
	if err != nil {
		return err
	}
	if text == kernel.Mark {
		h.readMarks.add(r.StartNs)
		h.untimedMarks = h.untimedMarks || !r.Fields.Has(profile.HasStart)
		if r.Fields.Has(profile.HasTimes) && r.Timed() {
			length := r.EndNs - r.StartNs - r.Source.ResolutionNs
			h.markTime, h.longestMark = h.markTime+length, max(h.longestMark, length)
		}
		return nil
	}
	if r.Unclosed {
		h.unclosed++
	}
	s := span{r.StartNs, -1}
	if o.stamp(r) {
		s.duration = r.EndNs - r.StartNs
	}
	h.ranges = append(h.ranges, s)
	return nil
}

func (o *observation) addCall(r *profile.Record) error {
	if o.expected.cutOff && r.StartNs > 0 && r.EndNs == 0 {
		return nil
	}
	o.stamp(r)
	o.otherCalls = o.otherCalls || r.Role == profile.OtherCall
	launches := r.Role == profile.Launch || r.Role == profile.GraphLaunch
	if r.Source.LooseCorrelation && !launches && len(o.otherIDs) < profile.MaxPlaces {
		o.otherIDs[id{r.Thread, int64(uint32(r.Correlation))}] = true
	}
	if !launches && r.Role != profile.CopyCall && r.Role != profile.Sync || !r.Fields.Has(profile.HasTimes) {
		return nil
	}
	h, err := o.hostOf(r)
	if err != nil {
		return err
	}
	switch r.Role {
	case profile.Launch:
		h.launches.add(r)
	case profile.GraphLaunch:
		h.replays.add(r)
	case profile.CopyCall:
		h.copies.add(r)
	default:
		h.syncs.add(r)
		if r.Name != o.lastSync || !o.eventSyncs && !o.streamSyncs {
			// A name that says neither may be either.
			name := strings.ToLower(r.Name)
			o.eventSyncs = o.eventSyncs || !strings.Contains(name, "stream") && !strings.Contains(name, "device") && !strings.Contains(name, "ctx")
			o.streamSyncs = o.streamSyncs || !strings.Contains(name, "event") && !strings.Contains(name, "device") && !strings.Contains(name, "ctx")
			o.lastSync = r.Name
		}
	}
	return nil
}
