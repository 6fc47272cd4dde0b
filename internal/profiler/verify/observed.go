package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
)

// A span is a kernel's start and duration.
type span struct{ start, duration int64 }

func (s span) end() int64 { return s.start + s.duration }

// timed is false for a kernel whose duration is absent or senseless.
func (s span) timed() bool { return s.duration >= 0 }

// A tracedKernel is what is kept of a record: 32 bytes, since there may be tens of
// millions. In a trace without times, its start is its dispatch id.
type tracedKernel struct {
	span
	grid uint32
	// serial is the low bits of the dispatch id, or else of the correlation id.
	serial uint32
	// call is the low bits of the correlation id, and node a digest of the graph node's id. 0 is unknown.
	call, node uint32
}

func inTime(a, b tracedKernel) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(cmp.Compare(a.serial, b.serial), cmp.Compare(a.duration, b.duration), cmp.Compare(a.grid, b.grid), cmp.Compare(a.call, b.call))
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
	// read holds the kernels while the trace is being read.
	read pile[tracedKernel]
	// adopted is true if the thread is that of the stream's other kernels, and not from the trace.
	adopted bool

	// worker and owner are where the set was found to belong, or nil.
	worker *worker
	owner  *stream
}

// A class is what a kernel's name makes it: a counter, or nil for a dispatch of the result.
type class struct {
	counter *uint64
	display string
}

// An observation is what a trace holds.
type observation struct {
	expected *expectation
	records  uint64
	// found counts the result's dispatches, and fields are those they all have.
	found  uint64
	fields profile.Fields
	sets   []*kernelSet
	// hosts are in the order in which they first appeared.
	hosts []*hostThread
	// These are true once such a call has been seen. otherCalls neither launch, copy nor sync.
	eventSyncs, streamSyncs, otherCalls bool
	// otherIDs has the thread and id of the first calls that launch nothing, where ids are loose.
	otherIDs map[id]bool
	// offAxis counts kernels with a y or z other than 1, and skewed is the first one's grid and block.
	offAxis uint64
	skewed  [2]profile.Axes
	// strangers are the first of the kernels that the result does not list.
	strangers  []stranger
	keptCopies uint64
	// instantCopies counts those that took no time.
	instantCopies uint64
	copyLanes     map[copyKey]*copyLane
	// others are by display name.
	others      map[string]*uint64
	copyKernels uint64
	copied      map[string]*traffic
	renamed     bool
	// stamped counts records with times, and the rest those with senseless ones.
	stamped, zero, backwards uint64

	byKey       map[setKey]*kernelSet
	recent      [64]*kernelSet
	byOrigin    map[origin]*hostThread
	recentHosts [64]*hostThread
	lastSync    string
	hostRecords uint64
	classes     map[string]class
	lastName    string
	lastClass   *class
	budget      profile.NameBudget
}

func newObservation(expected *expectation) *observation {
	return &observation{
		expected: expected, others: map[string]*uint64{}, copied: map[string]*traffic{}, otherIDs: map[id]bool{},
		byKey: map[setKey]*kernelSet{}, byOrigin: map[origin]*hostThread{}, copyLanes: map[copyKey]*copyLane{}, classes: map[string]class{},
	}
}

func (o *observation) observe(r *profile.Record) error {
	o.records++
	switch r.Kind {
	case profile.Call:
		return o.addCall(r)
	case profile.Copy:
		return o.addCopy(r)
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
		if counter == &o.copyKernels {
			return o.keepCopy(r, byKernel)
		}
		o.addStranger(r)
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
			c.counter, c.display = o.others[display], display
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
	fields := r.Fields &^ profile.HasNode
	if r.Source.LooseCorrelation {
		fields &^= profile.HasCorrelation
	}
	if fields.Has(profile.HasAxes) && (r.GridAxes[1] != 1 || r.GridAxes[2] != 1 || r.BlockAxes[1] != 1 || r.BlockAxes[2] != 1) {
		if o.offAxis == 0 {
			o.skewed = [2]profile.Axes{r.GridAxes, r.BlockAxes}
		}
		o.offAxis++
	}
	key := setKey{origin{r.Source, r.Process, r.Thread, fields}, r.Stream, r.Device, r.Block}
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
	k := tracedKernel{
		span: span{r.StartNs, r.EndNs - r.StartNs}, grid: uint32(min(uint64(r.Grid), math.MaxUint32)),
		call: uint32(r.Correlation), node: uint32(r.Node) + uint32(r.Node>>32)<<20,
	}
	if fields.Has(profile.HasDispatch) {
		k.serial = uint32(r.Dispatch)
	} else if fields.Has(profile.HasCorrelation) {
		k.serial = k.call
	}
	if !o.stamp(r) {
		k.start, k.duration = math.MaxInt64, -1
	}
	if !r.Fields.Has(profile.HasStart) {
		k.start = r.Dispatch
	}
	(*slot).read.add(k)
	(*slot).count++
	return nil
}

// settle puts each set in order, once the trace has been read.
func (o *observation) settle() {
	var memory releaser
	defer memory.flush()
	for _, h := range o.hosts {
		h.settle(&memory)
	}
	for _, l := range o.sets {
		l.kernels = l.read.take(&memory)
		slices.SortFunc(l.kernels, inTime)
		// Kernels with senseless times stay with the last good one, and so in its run.
		if bad := l.from(math.MaxInt64); bad > 0 {
			for i := range l.kernels[bad:] {
				l.kernels[bad+i].start = l.kernels[bad-1].start
			}
		}
	}
	forgetZeroStreams(o.sets)
	if len(o.sets) > 0 {
		o.fields = sharedFields(o.sets)
	}
}

// forgetZeroStreams is for a profiler that writes 0 where it does not know. The workload never uses the default stream.
func forgetZeroStreams(sets []*kernelSet) {
	if !slices.ContainsFunc(sets, func(l *kernelSet) bool { return l.stream != 0 || !l.source.ZeroStream }) {
		for _, l := range sets {
			l.fields &^= profile.HasStream
		}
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
			l.thread, l.fields, l.adopted = thread, l.fields|profile.HasThread, true
		}
	}
}

// Some tools number the streams of each device from the start.
func (l *kernelSet) streamID() id { return id{l.device, l.stream} }
