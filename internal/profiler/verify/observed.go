package verify

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
)

// A span is a kernel's start and duration.
type span struct{ start, duration int64 }

func (s span) end() int64 { return s.start + s.duration }

// timed is false for a kernel whose duration is absent or senseless.
func (s span) timed() bool { return s.duration >= 0 }

// A tracedKernel is what is kept of a record: 24 bytes, since there may be tens of
// millions. In a trace without times, its start is its dispatch id.
type tracedKernel struct {
	span
	grid uint32
	// serial is the low bits of the dispatch id, or else of the correlation id.
	serial uint32
}

func inTime(a, b tracedKernel) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(cmp.Compare(a.serial, b.serial), cmp.Compare(a.duration, b.duration), cmp.Compare(a.grid, b.grid))
}

// An origin is the thread that a record names.
type origin struct {
	source          *profile.Source
	process, thread int64
	fields          profile.Fields
}

type setKey struct {
	origin
	stream, device, block int64
}

// A kernelSet is the kernels that agree in every id, in order of time.
type kernelSet struct {
	setKey
	kernels []tracedKernel
	// count includes the duplicates that were taken out of kernels.
	count uint64
	// full are earlier blocks of kernels, while the trace is being read.
	full [][]tracedKernel

	// worker and owner are where the set was found to belong, or nil.
	worker *worker
	owner  *stream
}

type markerCount struct {
	origin
	marks, ranges, unclosed uint64
}

// A class is what a kernel's name makes it: a counter, or nil for a dispatch of the result.
type class struct{ counter *uint64 }

// An observation is what a trace holds.
type observation struct {
	expected *expectation
	records  uint64
	// found counts the result's dispatches, and fields are those they all have.
	found  uint64
	fields profile.Fields
	sets   []*kernelSet
	// markers are in the order in which their threads first appeared.
	markers []*markerCount
	// others are by display name.
	others      map[string]*uint64
	copyKernels uint64
	copied      map[string]*traffic
	renamed     bool
	// stamped counts records with times, and the rest those with senseless ones.
	stamped, zero, backwards uint64

	byKey     map[setKey]*kernelSet
	recent    [64]*kernelSet
	byOrigin  map[origin]*markerCount
	classes   map[string]class
	lastName  string
	lastClass *class
	budget    profile.NameBudget
}

func newObservation(expected *expectation) *observation {
	return &observation{
		expected: expected, others: map[string]*uint64{}, copied: map[string]*traffic{},
		byKey: map[setKey]*kernelSet{}, byOrigin: map[origin]*markerCount{}, classes: map[string]class{},
	}
}

func (o *observation) observe(r *profile.Record) error {
	o.records++
	switch r.Kind {
	case profile.Call:
		return nil
	case profile.Copy:
		o.addCopy(r)
		return nil
	case profile.Mark, profile.Range:
		return o.addMarker(r)
	}
	if o.lastClass == nil || r.Name != o.lastName {
		if err := o.classify(r.Name); err != nil {
			return err
		}
	}
	if counter := o.lastClass.counter; counter != nil {
		*counter++
		return nil
	}
	return o.addKernel(r)
}

func (o *observation) classify(name string) error {
	c, ok := o.classes[name]
	if !ok {
		switch base := profile.BaseName(name); {
		case slices.Contains(o.expected.kernelNames, base):
		case base == kernel.Mark && len(o.expected.kernelNames) > 0:
			o.renamed = true
		case slices.Contains(o.expected.copyKernelNames, base):
			c.counter = &o.copyKernels
		default:
			display := profile.DisplayName(name)
			if o.others[display] == nil {
				o.others[display] = new(uint64)
			}
			c.counter = o.others[display]
			if display != name {
				if err := o.budget.Take(display); err != nil {
					return err
				}
			}
		}
		o.classes[name] = c
		if err := o.budget.Take(name); err != nil {
			return err
		}
	}
	if o.lastClass == nil {
		o.lastClass = new(class)
	}
	o.lastName, *o.lastClass = name, c
	return nil
}

// stamp counts a record's times, and reports whether it has a duration.
func (o *observation) stamp(r *profile.Record) bool {
	timed := r.Timed()
	if r.Fields.Has(profile.HasTimes) {
		o.stamped++
		switch {
		case timed:
		case r.EndNs == 0:
			o.zero++
		default:
			o.backwards++
		}
	}
	return timed
}

// surplusKernels is how far past twice the result's count a trace is still read.
const surplusKernels = 4_000_000

func (o *observation) addKernel(r *profile.Record) error {
	o.found++
	if o.found > surplusKernels && (o.found-surplusKernels)/2 > o.expected.kernels.most {
		return fmt.Errorf("past the limit of %s records of a kernel that ran %s times: is this the trace of another run?",
			count(o.found-1), count(o.expected.kernels.most))
	}
	if r.Source.LooseCorrelation {
		r.Fields &^= profile.HasCorrelation
	}
	key := setKey{origin{r.Source, r.Process, r.Thread, r.Fields}, r.Stream, r.Device, r.Block}
	slot := &o.recent[uint64(r.Thread+3*r.Stream+5*r.Block)%uint64(len(o.recent))]
	if *slot == nil || (*slot).setKey != key {
		*slot = o.byKey[key]
		if *slot == nil {
			if len(o.sets) == profile.MaxPlaces {
				return profile.ErrPlaces
			}
			*slot = &kernelSet{setKey: key}
			o.byKey[key], o.sets = *slot, append(o.sets, *slot)
		}
	}
	k := tracedKernel{span{r.StartNs, r.EndNs - r.StartNs}, uint32(min(uint64(r.Grid), math.MaxUint32)), uint32(r.Correlation)}
	if r.Fields.Has(profile.HasDispatch) {
		k.serial = uint32(r.Dispatch)
	}
	if !o.stamp(r) {
		k.start, k.duration = math.MaxInt64, -1
	}
	if !r.Fields.Has(profile.HasStart) {
		k.start = r.Dispatch
	}
	(*slot).add(k)
	return nil
}

// add fills blocks of a bounded size, since growing one slice would copy it over and over.
func (l *kernelSet) add(k tracedKernel) {
	const mostInBlock = 1 << 14
	if size := cap(l.kernels); len(l.kernels) == size {
		if size > 0 {
			l.full = append(l.full, l.kernels)
		}
		l.kernels = make([]tracedKernel, 0, min(2*size+2, mostInBlock))
	}
	l.kernels = append(l.kernels, k)
	l.count++
}

// A tool may record a mark as a short range, so the text decides.
func (o *observation) addMarker(r *profile.Record) error {
	text := strings.TrimSpace(r.Name)
	if text != kernel.Mark && text != kernel.Range {
		return nil
	}
	from := origin{r.Source, r.Process, r.Thread, r.Fields & (profile.HasProcess | profile.HasThread)}
	m := o.byOrigin[from]
	if m == nil {
		if len(o.markers) == profile.MaxPlaces {
			return profile.ErrPlaces
		}
		m = &markerCount{origin: from}
		o.byOrigin[from], o.markers = m, append(o.markers, m)
	}
	if text == kernel.Mark {
		m.marks++
		return nil
	}
	m.ranges++
	if r.Unclosed {
		m.unclosed++
	}
	o.stamp(r)
	return nil
}

// settle puts each set in order, once the trace has been read.
func (o *observation) settle() {
	noStreams := !slices.ContainsFunc(o.sets, func(l *kernelSet) bool { return l.stream != 0 || !l.source.ZeroStream })
	for _, l := range o.sets {
		l.kernels, l.full = slices.Concat(append(l.full, l.kernels)...), nil
		slices.SortFunc(l.kernels, inTime)
		// Kernels with senseless times stay with the last good one, and so in its run.
		if bad := l.from(math.MaxInt64); bad > 0 {
			for i := range l.kernels[bad:] {
				l.kernels[bad+i].start = l.kernels[bad-1].start
			}
		}
		// The workload never uses the default stream.
		if noStreams {
			l.fields &^= profile.HasStream
		}
	}
	// The blocks are half of the heap. Freed now, they make room for the ledger.
	if o.found > surplusKernels {
		runtime.GC()
	}
	if len(o.sets) > 0 {
		o.fields = sharedFields(o.sets)
	}
}

// from is the position of the first kernel that starts at or after t.
func (l *kernelSet) from(t int64) int {
	at, _ := slices.BinarySearchFunc(l.kernels, t, func(k tracedKernel, t int64) int { return cmp.Compare(k.start, t) })
	return at
}

func sharedFields(sets []*kernelSet) profile.Fields {
	fields := ^profile.Fields(0)
	for _, l := range sets {
		fields &= l.fields
	}
	return fields
}

// adoptThreads gives a kernel whose launch call was not recorded the thread of
// the others on its stream, if they agree on one.
func adoptThreads(sets []*kernelSet) {
	const several = -1
	threads := map[id]int64{}
	for _, l := range sets {
		if !l.fields.Has(profile.HasThread | profile.HasStream) {
			continue
		}
		if thread, ok := threads[l.streamID()]; ok && thread != l.thread {
			threads[l.streamID()] = several
		} else {
			threads[l.streamID()] = l.thread
		}
	}
	for _, l := range sets {
		thread, ok := threads[l.streamID()]
		if ok && thread != several && l.fields&(profile.HasThread|profile.HasStream) == profile.HasStream {
			l.thread, l.fields = thread, l.fields|profile.HasThread
		}
	}
}

// Some tools number the streams of each device from the start.
func (l *kernelSet) streamID() id { return id{l.device, l.stream} }
