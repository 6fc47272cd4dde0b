package profile

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"
)

var rocpdSQLite = format{name: "rocpd-sqlite", tool: "rocprofv3", holds: everything, lacks: NoDropCount}

const rocpdKernels = "rocpd_kernel_dispatch"

// A rocpdPlace is where a row happened. Schema 3 has it in the row, except for
// samples, and schema 4 has it in the row's track.
type rocpdPlace struct{ process, thread, agent, stream number }

const rocpdPlaceColumns = "pid tid agent_id stream_id track_id"

// A rocpdReader reads the tables of one session, whose names end in its UUID. A
// merged database has several.
type rocpdReader struct {
	*reader
	db     *database
	suffix string

	strings, symbols, categories map[int64]string
	// Rows give the id of a process's or a thread's row, which is mostly the system's id too.
	processes, threads map[int64]number
	tracks             map[int64]rocpdPlace

	// These are of the row being read.
	place              rocpdPlace
	track, correlation number
}

func readRocpd(r *reader) error {
	r.source.fromRocprofv3()
	return r.file.withDatabase(r.ctx, func(db *database) error {
		suffixes := append(db.suffixes(rocpdKernels), db.suffixes("rocpd_region")...)
		slices.Sort(suffixes)
		for _, suffix := range slices.Compact(suffixes) {
			session := &rocpdReader{reader: r, db: db, suffix: suffix}
			for _, step := range []func() error{session.names, session.places, session.counters, session.kernels, session.copies, session.regions} {
				if err := step(); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (p *rocpdReader) table(name string) string { return "rocpd_" + name + p.suffix }

func (p *rocpdReader) names() (err error) {
	// A merged database repeats its names for each process.
	p.db.budget = NameBudget{}
	p.strings, err = p.db.texts(p.table("string"), "string", "string")
	if err != nil {
		return err
	}
	p.symbols, err = p.db.texts(p.table("info_kernel_symbol"), "display_name", "kernel_name")
	if err != nil {
		return err
	}
	p.categories, err = p.db.texts(p.table("info_category"), "name", "name")
	if len(p.categories) == 0 {
		p.categories = p.strings
	}
	return err
}

func (p *rocpdReader) places() (err error) {
	p.processes, err = p.systemIDs("info_process", "pid")
	if err != nil {
		return err
	}
	p.threads, err = p.systemIDs("info_thread", "tid")
	if err != nil {
		return err
	}
	var id number
	p.tracks = map[int64]rocpdPlace{}
	return p.scan("track", "id", []any{&id}, func() error {
		p.tracks[id.value] = p.place
		return p.db.budget.Take("")
	})
}

func (p *rocpdReader) systemIDs(table, column string) (map[int64]number, error) {
	var id, system number
	ids := map[int64]number{}
	return ids, p.db.scan(p.table(table), "id "+column, []any{&id, &system}, func() error {
		ids[id.value] = system
		return p.db.budget.Take("")
	})
}

func (p *rocpdReader) placeTargets() []any {
	return []any{&p.place.process, &p.place.thread, &p.place.agent, &p.place.stream, &p.track}
}

func (p *rocpdReader) scan(table, names string, targets []any, visit func() error) error {
	return p.db.scan(p.table(table), names+" "+rocpdPlaceColumns, append(targets, p.placeTargets()...), visit)
}

// scanWork is scan for kernels and copies, which also reads the correlation id from the row's event.
func (p *rocpdReader) scanWork(table, names string, targets []any, visit func() error) error {
	table, events := p.table(table), p.table("event")
	if !p.db.has(table) {
		return nil
	}
	correlation := "NULL"
	if slices.Contains(p.db.columns[table], "event_id") && slices.Contains(p.db.columns[events], "stack_id") {
		correlation = fmt.Sprintf("(SELECT stack_id FROM %s WHERE id = %s.event_id)", quoted(events), quoted(table))
	}
	query := fmt.Sprintf("SELECT %s, %s FROM %s", p.db.selection(table, names+" "+rocpdPlaceColumns), correlation, quoted(table))
	return p.db.rows(table, query, append(append(targets, p.placeTargets()...), &p.correlation), visit)
}

// counters looks for a counter that was read around a kernel. The Systems
// Profiler keeps its samples of power and load in the same table.
func (p *rocpdReader) counters() error {
	values, dispatches := p.table("pmc_event"), p.table("kernel_dispatch")
	if !slices.Contains(p.db.columns[values], "event_id") || !slices.Contains(p.db.columns[dispatches], "event_id") {
		return nil
	}
	query := fmt.Sprintf("SELECT 1 FROM %s WHERE event_id IN (SELECT event_id FROM %s) LIMIT 1", quoted(values), quoted(dispatches))
	return p.db.rows(values, query, []any{new(number)}, func() error {
		p.source.Replayed = true
		return nil
	})
}

func (p *rocpdReader) record(start, end number) Record {
	var track rocpdPlace
	if p.track.known {
		track = p.tracks[p.track.value]
	}
	system := func(ids map[int64]number, id number) number {
		if !id.known {
			return id
		}
		return ids[id.value].or(id)
	}
	var r Record
	r.setTimes(start, end)
	r.setCorrelation(p.correlation)
	r.set(HasProcess, &r.Process, system(p.processes, p.place.process.or(track.process)))
	r.setThread(system(p.threads, p.place.thread.or(track.thread)))
	r.set(HasDevice, &r.Device, p.place.agent.or(track.agent))
	r.set(HasStream, &r.Stream, p.place.stream.or(track.stream))
	return r
}

func (p *rocpdReader) kernels() error {
	var (
		start, end, symbol, dispatch number
		grid, block                  [3]number
		r                            Record
	)
	return p.scanWork("kernel_dispatch",
		"start end kernel_id dispatch_id grid_size_x grid_size_y grid_size_z workgroup_size_x workgroup_size_y workgroup_size_z",
		[]any{&start, &end, &symbol, &dispatch, &grid[0], &grid[1], &grid[2], &block[0], &block[1], &block[2]},
		func() error {
			r = p.record(start, end)
			r.Name = p.symbols[symbol.value]
			if r.Name == "" {
				r.Name = fmt.Sprintf("unnamed kernel %d", symbol.value)
			}
			r.set(HasDispatch, &r.Dispatch, dispatch)
			r.setWorkItems(grid, block)
			return p.emit(&r)
		})
}

func (p *rocpdReader) copies() error {
	var start, end, name, from, to, size number
	return p.scanWork("memory_copy", "start end name_id src_agent_id dst_agent_id size",
		[]any{&start, &end, &name, &from, &to, &size}, func() error {
			r := p.record(start, end)
			r.Kind, r.Name = Copy, between(p.strings[name.value], from, to)
			r.set(HasBytes, &r.Bytes, size)
			return p.emit(&r)
		})
}

// Regions and samples hold every traced call. The row's event says which are markers, and which are HIP's.
func (p *rocpdReader) regions() error {
	events := p.table("event")
	for _, source := range []struct{ table, times string }{{"region", "start end"}, {"sample", "timestamp timestamp"}} {
		table := p.table(source.table)
		if !p.db.has(table) || !p.db.has(events) {
			continue
		}
		var (
			start, end, name, category number
			extra                      sql.NullString
			r                          Record
			lastExtra, message         string
		)
		query := fmt.Sprintf("SELECT %s, %s FROM %s JOIN %s ON %[4]s.id = %[3]s.event_id",
			p.db.selection(events, "category_id extdata stack_id"), p.db.selection(table, source.times+" name_id "+rocpdPlaceColumns),
			quoted(table), quoted(events))
		err := p.db.rows(table, query, append([]any{&category, &extra, &p.correlation, &start, &end, &name}, p.placeTargets()...), func() error {
			function := ""
			if name.known {
				function = p.strings[name.value]
			}
			domain := p.categories[category.value]
			if isRuntimeCall(domain) {
				r = p.record(start, end)
				return p.emitCall(&r, function)
			}
			// The Systems Profiler writes this schema too, with a domain of its own.
			if !isMarker(domain, function) && domain != "rocm_marker_api" {
				return nil
			}
			if extra.String != lastExtra {
				lastExtra, message = extra.String, messageArgument([]byte(extra.String))
			}
			r = p.record(start, end)
			if !isMarker("MARKER_CORE", message) {
				return nil
			}
			r.Kind, r.Name, r.Fields = r.markerKind(), cmp.Or(message, function), r.Fields&^HasCorrelation
			return p.emit(&r)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
