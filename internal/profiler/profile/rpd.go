package profile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// rocmProfileData keeps the device's work as operations, and the host's as API
// calls. It records pushed ranges only. Its grids are in blocks or in threads,
// by the tracer that it was built with, and the file does not say which.
const rpdLacks = NoStream | NoGeometry | NoRanges | NoDropCount

var (
	rpdSQLite = format{name: "rpd-sqlite", tool: "rpd", holds: everything, lacks: rpdLacks}
	rpdJSON   = format{name: "rpd-json", tool: "rpd", rank: 1, holds: everything, lacks: rpdLacks | NoCorrelation | NoLaunchCalls | NoCopySizes}
)

const rpdMarker = "UserMarker"

// setOperation makes a kernel or a copy of an operation, and reports whether it is either.
func (r *Record) setOperation(kind, description string) bool {
	switch lower := strings.ToLower(kind); {
	case strings.Contains(lower, "kernel") || lower == "task":
		r.Kind, r.Name = Kernel, cmp.Or(description, "unnamed kernel")
	case strings.Contains(lower, "copy") || strings.Contains(lower, "memcpy"):
		r.Kind, r.Name = Copy, cmp.Or(direction(kind), direction(strings.TrimPrefix(description, "hipMemcpy")))
	default:
		return false
	}
	return true
}

// isGPUCall tells HIP's and CUDA's functions from the tracer's notes and PyTorch's operators.
func isGPUCall(name string) bool { return gpuFunction.MatchString(name) }

var gpuFunction = regexp.MustCompile(`^(hip|cuda|cu)[A-Z]`)

type rpdReader struct {
	*reader
	db      *database
	strings map[int64]string
}

func readRPD(r *reader) error {
	return r.file.withDatabase(r.ctx, func(db *database) (err error) {
		p := &rpdReader{reader: r, db: db}
		p.strings, err = db.texts("rocpd_string", "string", "string")
		if err != nil {
			return err
		}
		if err := p.operations(); err != nil {
			return err
		}
		return p.calls()
	})
}

func (p *rpdReader) operations() error {
	// A table that is absent gives NULL for each of its columns.
	from, call := "rocpd_op", "NULL"
	if p.db.has("rocpd_api_ops") {
		from += " LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) link ON link.op_id = rocpd_op.id"
		call = "link.api_id"
	}
	for table, key := range map[string]string{"rocpd_api": "id", "rocpd_kernelapi": "api_ptr_id", "rocpd_copyapi": "api_ptr_id"} {
		if p.db.has(table) {
			from += fmt.Sprintf(" LEFT JOIN %s ON %[1]s.%s = %s", table, key, call)
		}
	}
	var (
		start, end, device, sequence, description, kind, process, thread, size, correlation number
		block                                                                               [3]number
	)
	query := fmt.Sprintf("SELECT %s, %s, %s, %s, %s FROM %s",
		p.db.selection("rocpd_op", "start end gpuId sequenceId description_id opType_id"), p.db.selection("rocpd_api", "pid tid"),
		p.db.selection("rocpd_kernelapi", "workgroupX workgroupY workgroupZ"), p.db.selection("rocpd_copyapi", "size"), call, from)
	return p.db.rows("rocpd_op", query,
		[]any{&start, &end, &device, &sequence, &description, &kind, &process, &thread, &block[0], &block[1], &block[2], &size, &correlation},
		func() error {
			var r Record
			if !r.setOperation(p.strings[kind.value], p.strings[description.value]) {
				return nil
			}
			r.setTimes(start, end)
			r.set(HasProcess, &r.Process, process)
			r.setThread(thread)
			r.set(HasDevice, &r.Device, device)
			r.setCorrelation(correlation)
			// On CUDA the stream is kept as the sequence. A queue is not a stream.
			if sequence.value != 0 && slices.Contains([]string{"Kernel", "ConcurrentKernel", "Memcpy"}, p.strings[kind.value]) {
				r.set(HasStream, &r.Stream, sequence)
			}
			if r.Kind == Copy {
				r.set(HasBytes, &r.Bytes, size)
			} else if block[0].value > 0 {
				r.set(HasBlock, &r.Block, product(block[:]))
			}
			return p.emit(&r)
		})
}

func (p *rpdReader) calls() error {
	if !p.db.has("rocpd_api") {
		return nil
	}
	// Schema 3 moved the arguments, which hold a marker's text, to a table of their own.
	texts := "rocpd_string"
	if p.db.has("rocpd_ustring") {
		texts = "rocpd_ustring"
	}
	var (
		id, start, end, process, thread, name number
		text                                  string
	)
	query := fmt.Sprintf("SELECT %s, coalesce((SELECT string FROM %s WHERE id = %s), '') FROM rocpd_api",
		p.db.selection("rocpd_api", "id start end pid tid apiName_id"), texts, p.db.selection("rocpd_api", "args_id"))
	return p.db.rows("rocpd_api", query, []any{&id, &start, &end, &process, &thread, &name, &text}, func() error {
		var r Record
		r.setTimes(start, end)
		r.set(HasProcess, &r.Process, process)
		r.setThread(thread)
		switch function := p.strings[name.value]; {
		case function == rpdMarker:
			r.Kind, r.Name = r.markerKind(), text
			return p.emit(&r)
		case isGPUCall(function):
			r.setCorrelation(id)
			return p.emitCall(&r, function)
		}
		return nil
	})
}

// rpd2tracing.py begins a file with the names of its rows.
var (
	rpdRows = regexp.MustCompile(`"args":\s*\{\s*"name":\s*"(GPU\d+|Hip \d+)"`)
	rpdGPU  = regexp.MustCompile(`^GPU\d+$`)
)

// readRPDJSON reads the file twice, since the flows that lead from a call's
// thread to its operation come last.
func readRPDJSON(r *reader) error {
	type place struct{ gpu, queue number }
	type arrival struct {
		place
		launch
	}
	var (
		c        = &chromeReader{reader: r}
		gpus     = map[number]bool{}
		flow     chromeEvent
		arrivals index[arrival]
	)
	err := c.events(func(e *chromeEvent) error {
		switch {
		case e.Phase == "M" && e.Name == "process_name" && len(gpus) < maxNames:
			args, err := e.args()
			gpus[e.Process] = gpus[e.Process] || rpdGPU.MatchString(string(args.Label))
			return err
		case e.Phase == "s":
			flow = *e
		case e.Phase == "f" && e.ID == flow.ID:
			return arrivals.add(e.Start.ns.value, arrival{place{e.Process, e.Thread}, launch{process: flow.Process, thread: flow.Thread}})
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Times went through a float.
	r.source.ResolutionNs = 2
	return c.events(func(e *chromeEvent) error {
		args, err := e.args()
		if err != nil || !e.isSpan() {
			return err
		}
		record := c.record(e)
		// Rows can be renamed in a viewer, so a kernel is known by its type too.
		if gpus[e.Process] || e.Name != args.Description && slices.Contains([]word{"KernelExecution", "ConcurrentKernel", "Kernel"}, args.Description) {
			if !record.setOperation(string(args.Description), string(e.Name)) {
				return nil
			}
			record.set(HasDevice, &record.Device, e.Process)
			for a := range arrivals.all(e.Start.ns.value) {
				if a.place == (place{e.Process, e.Thread}) {
					record.set(HasProcess, &record.Process, a.process)
					record.setThread(a.thread)
				}
			}
			return r.emit(&record)
		}
		record.set(HasProcess, &record.Process, e.Process)
		record.setThread(e.Thread)
		switch {
		case e.Name == args.Description && e.Phase == "X":
			record.Kind = Range
		case e.Name == args.Description:
			record.Kind = Mark
		case isGPUCall(record.Name):
			return r.emitCall(&record, record.Name)
		default:
			return nil
		}
		return r.emit(&record)
	})
}
