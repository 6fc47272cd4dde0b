package profile

import (
	"cmp"
	"database/sql"
	"regexp"
	"strings"
)

var nsysSQLite = format{name: "nsys-sqlite", tool: "nsys", holds: everything, lacks: NoDropCount}

const (
	nsysKernels = "CUPTI_ACTIVITY_KIND_KERNEL"
	nsysCalls   = "CUPTI_ACTIVITY_KIND_RUNTIME"
)

type nsysReader struct {
	*reader
	db      *database
	strings map[int64]string
	// epoch puts the sessions of one process, each of which counts from 0, on one clock.
	epoch    int64
	launches index[launch]
}

func readNsys(r *reader) error {
	r.source.Copies = true
	return r.file.withDatabase(r.ctx, func(db *database) (err error) {
		// nsys cannot be asked for kernels without their calls, but an export can leave out a table.
		r.source.Calls, r.source.AllCalls = db.has(nsysCalls), true
		n := &nsysReader{reader: r, db: db}
		n.strings, err = db.texts("StringIds", "value", "value")
		if err != nil {
			return err
		}
		for _, step := range []func() error{n.session, n.calls, n.kernels, n.copies, n.markers} {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

// A global id packs a process above a thread, in 24 bits each.
func nsysProcess(global number) number { return number{global.value >> 24 & 0xffffff, global.known} }
func nsysThread(global number) number  { return number{global.value & 0xffffff, global.known} }

// time leaves a zero alone, so that a missing timestamp still looks like one.
func (n *nsysReader) time(t number) number {
	if t.value != 0 {
		t.value += n.epoch
	}
	return t
}

func (n *nsysReader) setTimes(r *Record, start, end number) {
	if start.value == 0 && end.value != 0 {
		start.value = n.epoch
	} else {
		start = n.time(start)
	}
	r.setTimes(start, n.time(end))
}

var lossWords = regexp.MustCompile(`(?i)\b(lost|dropped|overflow\w*|not all)\b`)

func (n *nsysReader) session() error {
	var (
		epoch, severity number
		text            sql.NullString
	)
	err := n.db.scan("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", []any{&epoch}, func() error {
		n.epoch = epoch.value
		return nil
	})
	if err != nil {
		return err
	}
	if n.db.has("CUPTI_ACTIVITY_KIND_GRAPH_TRACE") {
		n.note("nsys traced whole graphs and not their kernels: add --cuda-graph-trace=node")
	}
	const warning, failure = 2, 3
	return n.db.scan("DIAGNOSTIC_EVENT", "text severity", []any{&text, &severity}, func() error {
		loss := lossWords.MatchString(text.String) && (strings.Contains(text.String, "CU") || strings.Contains(text.String, "NVTX"))
		if loss || severity.value == warning || severity.value == failure {
			n.note("nsys says: " + strings.Join(strings.Fields(text.String), " "))
		}
		return nil
	})
}

func (n *nsysReader) calls() error {
	var (
		start, end, global, correlation, name, status number
		r                                             Record
	)
	return n.db.scan(nsysCalls, "start end globalTid correlationId nameId returnValue",
		[]any{&start, &end, &global, &correlation, &name, &status}, func() error {
			r = Record{Failed: status.value != 0}
			n.setTimes(&r, start, end)
			r.set(HasProcess, &r.Process, nsysProcess(global))
			r.set(HasThread, &r.Thread, nsysThread(global))
			r.setCorrelation(correlation)
			if err := n.emitCall(&r, n.text(name)); err != nil {
				return err
			}
			if correlation.known && (r.Role == Launch || r.Role == GraphLaunch || r.Role == CopyCall || r.Name == "") {
				return n.launches.add(correlation.value, launch{process: nsysProcess(global), thread: nsysThread(global)})
			}
			return nil
		})
}

func (n *nsysReader) kernels() error {
	var (
		start, end, device, stream, correlation, global, node number
		names, grid, block                                    [3]number
		r                                                     Record
	)
	return n.db.scan(nsysKernels,
		"start end deviceId streamId correlationId globalPid demangledName shortName mangledName gridX gridY gridZ blockX blockY blockZ graphNodeId",
		[]any{&start, &end, &device, &stream, &correlation, &global, &names[0], &names[1], &names[2],
			&grid[0], &grid[1], &grid[2], &block[0], &block[1], &block[2], &node},
		func() error {
			r = Record{Name: cmp.Or(n.text(names[0]), n.text(names[1]), n.text(names[2]), "unnamed kernel")}
			n.setTimes(&r, start, end)
			call := launchOf(&n.launches, correlation, nsysProcess(global))
			r.set(HasProcess, &r.Process, nsysProcess(global).or(call.process))
			r.set(HasThread, &r.Thread, call.thread)
			r.set(HasStream, &r.Stream, stream)
			r.set(HasDevice, &r.Device, device)
			r.setGeometry(grid, block)
			r.setCorrelation(correlation)
			r.set(HasNode, &r.Node, node)
			return n.emit(&r)
		})
}

func (n *nsysReader) text(id number) string {
	if !id.known {
		return ""
	}
	return n.strings[id.value]
}

func (n *nsysReader) copies() error {
	// By copyKind. An array lies on the device, and the last three are unified memory's.
	directions := [...]string{1: "h2d", "d2h", "h2d", "d2h", "d2d", "d2d", "d2d", "d2d", "h2h", "peer", "h2d", "d2h", "d2d"}
	var start, end, device, stream, global, size, kind, correlation number
	return n.db.scan("CUPTI_ACTIVITY_KIND_MEMCPY", "start end deviceId streamId globalPid bytes copyKind correlationId",
		[]any{&start, &end, &device, &stream, &global, &size, &kind, &correlation}, func() error {
			r := Record{Kind: Copy}
			if kind.value > 0 && kind.value < int64(len(directions)) {
				r.Name = directions[kind.value]
			}
			n.setTimes(&r, start, end)
			r.set(HasProcess, &r.Process, nsysProcess(global))
			r.set(HasStream, &r.Stream, stream)
			r.set(HasDevice, &r.Device, device)
			r.set(HasThread, &r.Thread, launchOf(&n.launches, correlation, nsysProcess(global)).thread)
			r.setCorrelation(correlation)
			r.set(HasBytes, &r.Bytes, size)
			return n.emit(&r)
		})
}

func (n *nsysReader) markers() error {
	const mark, pushPop, startEnd = 34, 59, 60
	var (
		start, end, kind, global, textID number
		text                             sql.NullString
		r                                Record
	)
	return n.db.scan("NVTX_EVENTS", "start end eventType globalTid textId text",
		[]any{&start, &end, &kind, &global, &textID, &text}, func() error {
			r = Record{Name: cmp.Or(text.String, n.text(textID))}
			switch kind.value {
			case mark:
				r.Kind, end = Mark, start
			case pushPop, startEnd:
				r.Kind, r.Unclosed = Range, !end.known
			default:
				return nil
			}
			n.setTimes(&r, start, end)
			r.set(HasProcess, &r.Process, nsysProcess(global))
			r.set(HasThread, &r.Thread, nsysThread(global))
			return n.emit(&r)
		})
}
