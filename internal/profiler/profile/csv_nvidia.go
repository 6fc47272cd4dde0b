package profile

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
)

var (
	nsysGPUTrace = layout{
		format: format{name: "nsys-csv", tool: "nsys", rank: 1, holds: kernels | copies, lacks: NoProcess | NoThread | noHost},
		needs:  []string{"name", "grdx", "blkx"},
		bind:   bindNsys,
	}
	ncuMetrics = layout{
		format: format{name: "ncu-csv", holds: kernels, lacks: NoThread | NoTimes | NoCorrelation | NoCopies | NoCopySizes | noHost},
		needs:  []string{"kernelname|functionname|demangledname", "id|invocations"},
		ragged: true,
		bind:   bindNcu,
	}
)

// timeColumn finds a column such as "Start (us)", with the shift to nanoseconds.
func (s *sheet) timeColumn(prefix string) (column, int) {
	for at, key := range s.keys {
		if unit, ok := strings.CutPrefix(key, prefix); ok {
			if shift, ok := timeUnit(cmp.Or(unit, "ns")); ok {
				return column(at), shift
			}
		}
	}
	return absent, 0
}

// bytesColumn finds a column such as "Bytes (MB)", and gives the function that
// reads it along with its rounding error.
func (s *sheet) bytesColumn() func() (size number, slack int64) {
	for _, unit := range []struct {
		key   string
		bytes int64
	}{
		{"bytes", 1}, {"bytesb", 1}, {"byteskb", 1e3}, {"bytesmb", 1e6}, {"bytesgb", 1e9},
		{"byteskib", 1 << 10}, {"bytesmib", 1 << 20}, {"bytesgib", 1 << 30},
	} {
		if c := s.column(unit.key); c != absent {
			return func() (number, int64) {
				if unit.bytes == 1 {
					return s.number(c), 0
				}
				// nsys writes three decimals, and a spreadsheet drops trailing zeros.
				n, _ := s.scaled(c, 3)
				n.value = n.value * unit.bytes / 1000
				return n, unit.bytes/2000 + 1
			}
		}
	}
	return func() (number, int64) { return number{}, 0 }
}

func bindNsys(s *sheet) func() error {
	s.source.Copies = true
	start, startShift := s.timeColumn("start")
	duration, durationShift := s.timeColumn("duration")
	grid, block, size := s.axes("grd"), s.axes("blk"), s.bytesColumn()
	stream, device, correlation := s.column("strm"), s.column("device"), s.column("corrid")
	return func() error {
		r := &s.record
		r.Name = s.text(s.name)
		began, step := s.scaled(start, startShift)
		took, _ := s.scaled(duration, durationShift)
		r.setTimes(began, began.plus(took))
		if step > 1 && (s.source.ResolutionNs == 0 || step < s.source.ResolutionNs) {
			s.source.ResolutionNs = step
		}
		r.set(HasStream, &r.Stream, s.number(stream))
		r.set(HasDevice, &r.Device, s.label(device))
		r.set(HasCorrelation, &r.Correlation, s.number(correlation))
		blocks, threads := s.numbers(grid), s.numbers(block)
		switch {
		case blocks[0].known:
			r.setGeometry(blocks, threads)
		case strings.Contains(strings.ToLower(r.Name), "memcpy"):
			var copied number
			copied, r.BytesError = size()
			r.Kind, r.Name = Copy, direction(r.Name)
			r.set(HasBytes, &r.Bytes, copied)
		default:
			return s.err
		}
		return s.put()
	}
}

// An ncuKernel is one launch, or in a summary all the launches of one shape.
type ncuKernel struct {
	Record
	// id is the ID column, or in a summary the count of launches.
	id int64
}

type ncuReader struct {
	*sheet
	id, invocations, process, stream, device, grid, block column
	// A layout has a row for each metric, or else a column.
	metric, unit, value, duration column
	durationShift                 int
	// Rows come in any order, so a kernel waits for the one that holds its duration.
	waiting map[ncuKernel]int
	done    dispatchSet
	total   int64
	// A launch has one row of the file's first metric, so a second is a second record.
	section, item column
	first         *[3]string
	counted       dispatchSet
	summed        map[ncuKernel]bool
}

func bindNcu(s *sheet) func() error {
	s.source.Replayed = true
	n := &ncuReader{
		sheet: s, id: s.column("id"), invocations: s.column("invocations"), process: s.column("processid"),
		stream: s.column("stream"), device: s.column("device"),
		grid: s.column("gridsize|launchgridsize"), block: s.column("blocksize|launchblocksize"),
		metric: s.column("metricname"), unit: s.column("metricunit"), value: s.column("metricvalue"),
		duration: s.find("gputimedurationsum"), waiting: map[ncuKernel]int{}, done: dispatchSet{},
		section: s.column("sectionname"), item: s.column("bodyitemlabel"), counted: dispatchSet{}, summed: map[ncuKernel]bool{},
	}
	if n.stream == absent {
		s.source.Lacks |= NoStream
	}
	s.finish = n.flush
	return n.read
}

func (n *ncuReader) read() error {
	r, id := &n.record, n.number(n.id).or(n.number(n.invocations))
	r.Name = n.text(n.name)
	if !id.known {
		if r.Name != "" {
			n.require(false, max(n.id, n.invocations))
		}
		// The raw layout has a row of units under its header.
		n.durationShift, _ = timeUnit(columnKey(n.cell(n.duration)))
		return n.err
	}
	r.set(HasProcess, &r.Process, n.number(n.process))
	r.set(HasStream, &r.Stream, n.label(n.stream))
	r.set(HasDevice, &r.Device, n.label(n.device))
	r.setGeometry(n.shape([3]column{n.grid, absent, absent}), n.shape([3]column{n.block, absent, absent}))
	if n.id == absent {
		return n.readSummary(ncuKernel{*r, id.value})
	}
	r.set(HasDispatch, &r.Dispatch, id)
	key := ncuKernel{*r, id.value}
	if n.metric == absent {
		took, _ := n.scaled(n.duration, n.durationShift)
		r.set(HasDuration, &r.EndNs, took)
		return n.put()
	}
	if n.isFirstMetric() {
		if fresh, err := n.counted.add(r.Process, id.value); err != nil {
			return err
		} else if !fresh {
			return n.put()
		}
	}
	shift, isTime := timeUnit(columnKey(n.cell(n.unit)))
	metric := bytes.TrimSpace(n.cell(n.metric))
	if !isTime || !bytes.EqualFold(metric, []byte("gpu__time_duration.sum")) && !bytes.EqualFold(metric, []byte("duration")) {
		if n.done.has(r.Process, id.value) {
			return n.err
		}
		return n.wait(key)
	}
	if fresh, err := n.done.add(r.Process, id.value); !fresh {
		return err
	}
	delete(n.waiting, key)
	took, _ := n.scaled(n.value, shift)
	r.set(HasDuration, &r.EndNs, took)
	return n.put()
}

func (n *ncuReader) isFirstMetric() bool {
	metric := [3]string{n.text(n.section), n.text(n.item), n.text(n.metric)}
	if n.first == nil && metric[2] != "" {
		n.first = new(metric)
	}
	return n.first != nil && metric == *n.first
}

func (n *ncuReader) readSummary(kernel ncuKernel) error {
	if n.metric == absent || n.isFirstMetric() {
		if n.summed[kernel] {
			// The line keeps the repeat apart from the first. It is no part of the record.
			kernel.Dispatch = int64(n.line)
		}
		n.summed[kernel] = true
	}
	return n.wait(kernel)
}

func (n *ncuReader) wait(kernel ncuKernel) error {
	if _, ok := n.waiting[kernel]; ok {
		return n.err
	}
	n.waiting[kernel] = n.line
	if len(n.waiting) > maxHeld {
		return pastLimit(maxHeld, "kernels without a duration")
	}
	if n.id == absent {
		n.total += kernel.id
		if kernel.id < 0 || kernel.id > maxIndexed || n.total > maxIndexed {
			return pastLimit(maxIndexed, "invocations")
		}
	}
	return n.err
}

func (n *ncuReader) flush() error {
	byLine := func(a, b ncuKernel) int { return cmp.Compare(n.waiting[a], n.waiting[b]) }
	for _, kernel := range slices.SortedFunc(maps.Keys(n.waiting), byLine) {
		count := kernel.id
		if n.id != absent {
			fresh, err := n.done.add(kernel.Process, kernel.id)
			if err != nil {
				return err
			}
			count = 0
			if fresh {
				count = 1
			}
		}
		for range count {
			if err := n.emit(&kernel.Record); err != nil {
				return err
			}
		}
	}
	return nil
}
