package profile

import "hash/crc32"

var (
	rocprofv3Kernels = layout{
		format: format{name: "rocprofv3-kernel-csv", tool: "rocprofv3", rank: 2, holds: kernels},
		needs:  []string{"kernelname", "agentid", "starttimestamp", "endtimestamp"},
		bind:   func(s *sheet) func() error { return bindRocprofv3(s, false) },
	}
	rocprofv3Counters = layout{
		format: format{name: "rocprofv3-counter-csv", tool: "rocprofv3", rank: 3, holds: kernels},
		needs:  []string{"kernelname", "dispatchid", "countername"},
		bind:   func(s *sheet) func() error { return bindRocprofv3(s, true) },
	}
	rocprofv3Markers = layout{
		format: format{name: "rocprofv3-marker-csv", tool: "rocprofv3", rank: 2, holds: markers},
		needs:  []string{"function", "domain", "starttimestamp", "endtimestamp"},
		bind:   bindRocprofv3Markers,
	}
	rocprofv3Copies = layout{
		format: format{name: "rocprofv3-copy-csv", tool: "rocprofv3", rank: 2, holds: copies},
		needs:  []string{"direction", "sourceagentid", "starttimestamp", "endtimestamp"},
		bind:   bindRocprofv3Copies,
	}
	rocprofV1 = layout{
		format: format{name: "rocprof-v1-csv", tool: "rocprof", rank: 1, holds: kernels},
		needs:  []string{"kernelname", "index"},
		ragged: true,
		bind:   bindRocprof,
	}
	rocprofV2 = layout{
		format: format{name: "rocprof-v2-csv", tool: "rocprof", rank: 1, holds: kernels},
		needs:  []string{"kernelname", "dispatchid"},
		ragged: true,
		bind:   bindRocprof,
	}
)

// bindRocprofv3Record reads the columns that all of rocprofv3's tables share.
func bindRocprofv3Record(s *sheet) func() *Record {
	s.source.OneProcess, s.source.ZeroStream = true, true
	guid, process, thread, stream := s.column("guid"), s.column("processid"), s.column("threadid"), s.column("streamid")
	start, end := s.column("starttimestamp"), s.column("endtimestamp")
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
		return r
	}
}

func bindRocprofv3(s *sheet, counters bool) func() error {
	s.source.Replayed = counters
	begin := bindRocprofv3Record(s)
	device, dispatch := s.column("agentid|gpuid"), s.column("dispatchid")
	grid, block := s.axes("gridsize"), s.axes("workgroupsize")
	start, end := s.find("starttimestamp"), s.find("endtimestamp")
	seen := dispatchSet{}
	return func() error {
		r := begin()
		r.set(HasDispatch, &r.Dispatch, s.number(dispatch))
		if counters {
			s.require(r.Fields.Has(HasDispatch), dispatch)
			if fresh, err := seen.add(r.Process, r.Dispatch); !fresh {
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

// The tables of HIP and HSA calls have the same columns as that of markers.
func bindRocprofv3Markers(s *sheet) func() error {
	begin, domain := bindRocprofv3Record(s), s.column("domain")
	return func() error {
		text := s.text(s.name)
		if !isMarker(s.text(domain), text) {
			return nil
		}
		r := begin()
		r.Kind, r.Name = r.markerKind(), text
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
	perChiplet, seen := s.find("xccindex") != absent, dispatchSet{}
	return func() error {
		r := &s.record
		r.set(HasDispatch, &r.Dispatch, s.number(dispatch))
		r.set(HasProcess, &r.Process, s.number(process))
		if perChiplet {
			if fresh, err := seen.add(r.Process, r.Dispatch); !fresh {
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
