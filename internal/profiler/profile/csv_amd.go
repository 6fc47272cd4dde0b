package profile

import (
	"hash/crc32"
	"path/filepath"
	"strings"
)

const (
	rocprofv3CSVLacks = NoCopySizes | NoDropCount
	rocprofLacks      = NoStream | NoCorrelation | NoCopies | NoCopySizes | noHost
)

// rocprofv3's tables of markers and of calls have the same columns. `rocpd convert` writes both in one.
var (
	markerCSV  = format{name: "rocprofv3-marker-csv", tool: "rocprofv3", rank: 2, holds: markers, lacks: rocprofv3CSVLacks}
	hipAPICSV  = format{name: "rocprofv3-hip-api-csv", tool: "rocprofv3", rank: 2, holds: calls, lacks: rocprofv3CSVLacks}
	regionsCSV = format{name: "rocprofv3-marker-csv", tool: "rocprofv3", rank: 2, holds: markers | calls, lacks: rocprofv3CSVLacks}
)

var (
	rocprofv3Kernels = layout{
		format: format{name: "rocprofv3-kernel-csv", tool: "rocprofv3", rank: 2, holds: kernels, lacks: rocprofv3CSVLacks},
		needs:  []string{"kernelname", "agentid", "starttimestamp", "endtimestamp"},
		bind:   func(s *sheet) func() error { return bindRocprofv3(s, false) },
	}
	rocprofv3Counters = layout{
		format: format{name: "rocprofv3-counter-csv", tool: "rocprofv3", rank: 3, holds: kernels, lacks: rocprofv3CSVLacks},
		needs:  []string{"kernelname", "dispatchid", "countername"},
		bind:   func(s *sheet) func() error { return bindRocprofv3(s, true) },
	}
	rocprofv3Markers = layout{
		format: markerCSV,
		needs:  []string{"function", "domain", "starttimestamp", "endtimestamp"},
		bind:   bindRocprofv3Regions,
		refine: refineRegions,
	}
	rocprofv3Copies = layout{
		format: format{name: "rocprofv3-copy-csv", tool: "rocprofv3", rank: 2, holds: copies, lacks: rocprofv3CSVLacks},
		needs:  []string{"direction", "sourceagentid", "starttimestamp", "endtimestamp"},
		bind:   bindRocprofv3Copies,
	}
	rocprofV1 = layout{
		format: format{name: "rocprof-v1-csv", tool: "rocprof", rank: 1, holds: kernels, lacks: rocprofLacks},
		needs:  []string{"kernelname", "index"},
		ragged: true,
		bind:   bindRocprof,
	}
	rocprofV2 = layout{
		format: format{name: "rocprof-v2-csv", tool: "rocprof", rank: 1, holds: kernels, lacks: rocprofLacks},
		needs:  []string{"kernelname", "dispatchid"},
		ragged: true,
		bind:   bindRocprof,
	}
)

// fromRocprofv3 sets what is true of all that profiler's formats.
func (s *Source) fromRocprofv3() {
	s.OneProcess, s.ZeroStream, s.AllCalls, s.LooseCorrelation = true, true, true, true
}

// bindRocprofv3Record reads the columns that all of rocprofv3's tables share.
func bindRocprofv3Record(s *sheet) func() *Record {
	s.source.fromRocprofv3()
	guid, process, thread, stream := s.column("guid"), s.column("processid"), s.column("threadid"), s.column("streamid")
	start, end, correlation := s.column("starttimestamp"), s.column("endtimestamp"), s.column("correlationid")
	return func() *Record {
		r := &s.record
		if guid != absent {
			// `rocpd convert` merges processes, and tells them apart by this alone.
			r.Process = int64(crc32.ChecksumIEEE(s.cell(guid)))
		}
		r.set(HasProcess, &r.Process, s.number(process))
		r.setThread(s.number(thread))
		r.set(HasStream, &r.Stream, s.label(stream))
		r.setTimes(s.number(start), s.number(end))
		r.setCorrelation(s.number(correlation))
		return r
	}
}

func bindRocprofv3(s *sheet, counters bool) func() error {
	s.source.Replayed = s.source.Replayed || counters
	begin := bindRocprofv3Record(s)
	device, dispatch := s.column("agentid|gpuid"), s.column("dispatchid")
	grid, block := s.axes("gridsize"), s.axes("workgroupsize")
	start, end := s.find("starttimestamp"), s.find("endtimestamp")
	for column, lack := range map[string]Lacks{"threadid": NoThread, "streamid": NoStream, "starttimestamp": NoTimes} {
		if s.find(column) == absent {
			s.source.Lacks |= lack
		}
	}
	counter, seen := s.column("countername"), repeatCounter{}
	return func() error {
		r := begin()
		r.set(HasDispatch, &r.Dispatch, s.number(dispatch))
		if counters {
			s.require(r.Fields.Has(HasDispatch), dispatch)
			if fresh, err := seen.add(r.Process, r.Dispatch, s.text(counter)); !fresh {
				return err
			}
		} else {
			s.require(r.Fields.Has(HasStart), start)
			s.require(r.Fields.Has(HasDuration), end)
		}
		r.Name = s.text(s.name)
		r.set(HasDevice, &r.Device, s.label(device))
		r.setWorkItems(s.numbers(grid), s.numbers(block))
		return s.put()
	}
}

// refineRegions tells a table by the domains in its first rows. Only a table with
// no rows is told by its name.
func refineRegions(s *sheet, fileName string) (*format, error) {
	const mostRows = 1 << 14
	var holds kinds
	rows, domain := 0, s.find("domain")
	for ; rows < mostRows && s.next(len(s.header), int(s.name)) == nil; rows++ {
		switch text := strings.ToUpper(s.text(domain)); {
		case text == "":
			rows--
		case strings.HasPrefix(text, "MARKER"):
			holds |= markers
		case isRuntimeCall(text):
			holds |= calls
		}
	}
	name := strings.ToLower(filepath.Base(fileName))
	switch {
	case holds == markers || rows == 0 && strings.Contains(name, "marker"):
		return &markerCSV, nil
	case holds == calls && !strings.Contains(name, "regions") || rows == 0 && strings.Contains(name, "hip_api"):
		return &hipAPICSV, nil
	case holds != 0 || rows == mostRows && strings.Contains(name, "regions"):
		return &regionsCSV, nil
	case rows == mostRows && strings.Contains(name, "hip_api"):
		return &hipAPICSV, nil
	}
	return nil, &unknownError{reason: "a table of calls to another library than HIP, which lists no dispatch", companion: true}
}

func bindRocprofv3Regions(s *sheet) func() error {
	begin, domain := bindRocprofv3Record(s), s.column("domain")
	return func() error {
		text, from := s.text(s.name), s.text(domain)
		switch {
		case isRuntimeCall(from):
			r := begin()
			r.Kind, r.Name, r.Role = Call, text, s.roles.of(text)
		case isMarker(from, text):
			r := begin()
			r.Kind, r.Name, r.Fields = r.markerKind(), text, r.Fields&^HasCorrelation
		default:
			return nil
		}
		return s.put()
	}
}

func bindRocprofv3Copies(s *sheet) func() error {
	begin := bindRocprofv3Record(s)
	from, to, size := s.column("sourceagentid"), s.column("destinationagentid"), s.column("bytes|size")
	return func() error {
		r := begin()
		r.Kind, r.Name = Copy, between(s.text(s.name), s.label(from), s.label(to))
		r.set(HasBytes, &r.Bytes, s.number(size))
		return s.put()
	}
}

// bindRocprof reads v1 and v2, whose columns differ only in name.
func bindRocprof(s *sheet) func() error {
	dispatch, process, thread, device := s.column("dispatchid|index"), s.column("pid"), s.column("tid"), s.column("gpuid")
	start, end := s.column("starttimestamp|beginns"), s.column("endtimestamp|endns")
	grid, block := s.column("gridsize|grd"), s.column("workgroupsize|wgr")
	// With counters, v2 can write a row for each chiplet.
	chiplet, seen := s.column("xccindex"), repeatCounter{}
	if start == absent {
		s.source.Lacks |= NoTimes
	}
	return func() error {
		r := &s.record
		r.set(HasDispatch, &r.Dispatch, s.number(dispatch))
		r.set(HasProcess, &r.Process, s.number(process))
		if chiplet != absent {
			if fresh, err := seen.add(r.Process, r.Dispatch, s.text(chiplet)); !fresh {
				return err
			}
		}
		r.Name = s.text(s.name)
		r.setThread(s.number(thread))
		r.set(HasDevice, &r.Device, s.label(device))
		r.setTimes(s.number(start), s.number(end))
		r.setWorkItems([3]number{s.number(grid)}, [3]number{s.number(block)})
		return s.put()
	}
}
