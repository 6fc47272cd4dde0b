package profile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// rocprofv3 and the SDK's test tool write the same records, and keep their
// tables of names in different places.
const (
	rocprofv3Root = "rocprofiler-sdk-tool"
	testToolRoot  = "rocprofiler-sdk-json-tool"
)

var (
	rocprofv3JSON = format{name: "rocprofv3-json", tool: "rocprofv3", rank: 1, holds: everything, lacks: NoDropCount}
	testToolJSON  = format{name: "rocprofiler-sdk-json", holds: everything, lacks: NoDropCount}
)

// A handle is an id that is written bare, or as the one member of an object.
type handle struct{ id number }

func (h *handle) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '{' {
		return h.id.UnmarshalJSONFrom(d)
	}
	var object struct {
		Handle   number `json:"handle"`
		Internal number `json:"internal"`
	}
	err := json.UnmarshalDecode(d, &object)
	h.id = object.Handle.or(object.Internal)
	return err
}

type sdkExtent struct {
	X number `json:"x"`
	Y number `json:"y"`
	Z number `json:"z"`
}

type sdkDispatch struct {
	Agent     handle    `json:"agent_id"`
	Kernel    number    `json:"kernel_id"`
	Dispatch  number    `json:"dispatch_id"`
	Workgroup sdkExtent `json:"workgroup_size"`
	Grid      sdkExtent `json:"grid_size"`
}

// An sdkRecord has the members of every record that is read.
type sdkRecord struct {
	Kind        number      `json:"kind"`
	Operation   number      `json:"operation"`
	Thread      number      `json:"thread_id"`
	Stream      handle      `json:"stream_id"`
	Correlation handle      `json:"correlation_id"`
	Start       number      `json:"start_timestamp"`
	End         number      `json:"end_timestamp"`
	Info        sdkDispatch `json:"dispatch_info"`
	// Counted is the dispatch of a counter record.
	Counted *sdkRecord `json:"dispatch_data"`
	From    handle     `json:"src_agent_id"`
	To      handle     `json:"dst_agent_id"`
	Bytes   number     `json:"bytes"`
	// Returned is a union, of which rocprofv3 writes the widest member.
	Returned struct {
		Bits number `json:"uint64_t_retval"`
	} `json:"retval"`
}

type sdkSymbol struct {
	ID        number     `json:"kernel_id"`
	Name      word       `json:"kernel_name"`
	Formatted word       `json:"formatted_kernel_name"`
	Payload   *sdkSymbol `json:"payload"`
}

type sdkDomain struct {
	Name       word   `json:"kind"`
	Operations []word `json:"operations"`
}

// An sdkProcess reads the part of the file that one process wrote.
type sdkProcess struct {
	*reader
	*document
	pid     number
	agents  map[int64]number
	symbols map[int64]string
	domains []sdkDomain
	texts   index[string]
	budget  NameBudget
	// held are records that came before the tables they need, which happens only
	// in a file whose keys were sorted.
	held []heldRecord
	// counted stand in for the dispatches if only counters were collected.
	counted    []sdkRecord
	dispatches int
}

type heldRecord struct {
	sdkRecord
	put func(*sdkRecord) error
}

func readSDK(r *reader) error {
	r.source.fromRocprofv3()
	return r.file.walkJSON(r.ctx, func(d *document) error {
		process := func() error {
			p := &sdkProcess{reader: r, document: d, agents: map[int64]number{}, symbols: map[int64]string{}}
			return p.read()
		}
		err := d.members(func(name string) error {
			switch {
			case name != rocprofv3Root && name != testToolRoot:
				return d.SkipValue()
			case d.PeekKind() == '[':
				return d.elements(process)
			}
			return process()
		})
		if err != nil {
			return err
		}
		return d.end()
	})
}

func (p *sdkProcess) read() error {
	err := p.members(func(section string) error {
		switch section {
		case "metadata", "strings", "callback_records", "buffer_records":
			return p.members(func(name string) error { return p.member(section + "." + name) })
		}
		return p.member(section)
	})
	for i := 0; i < len(p.held) && err == nil; i++ {
		err = p.held[i].put(&p.held[i].sdkRecord)
	}
	p.source.Replayed = p.source.Replayed || len(p.counted) > 0
	for i := 0; i < len(p.counted) && err == nil && p.dispatches == 0; i++ {
		err = p.putKernel(&p.counted[i])
	}
	return err
}

func (p *sdkProcess) member(path string) error {
	d := p.document
	switch path {
	case "metadata.pid":
		return decode(d, &p.pid)
	case "agents":
		return each(d, p.addAgent)
	case "kernel_symbols", "callback_records.kernel_symbols":
		return each(d, p.addSymbol)
	case "strings.buffer_records", "buffer_records.names":
		if d.PeekKind() == '[' {
			return decode(d, &p.domains)
		}
	case "strings.marker_api", "callback_records.marker_api_traces":
		return each(d, p.addText)
	case "callback_records.counter_collection", "buffer_records.counter_collection":
		return each(d, p.addCounted)
	case "buffer_records.kernel_dispatch", "buffer_records.kernel_dispatches":
		return p.records(len(p.symbols) > 0, func(s *sdkRecord) error {
			p.dispatches++
			return p.putKernel(s)
		})
	case "buffer_records.marker_api", "buffer_records.marker_api_traces":
		return p.records(p.domains != nil && len(p.texts.values) > 0, p.putMarker)
	case "buffer_records.hip_api", "buffer_records.hip_api_traces":
		return p.records(p.domains != nil, p.putCall)
	case "buffer_records.memory_copy", "buffer_records.memory_copies":
		return p.records(p.domains != nil, p.putCopy)
	}
	return d.SkipValue()
}

func (p *sdkProcess) records(named bool, put func(*sdkRecord) error) error {
	return each(p.document, func(s *sdkRecord) error {
		if named && p.pid.known {
			return put(s)
		}
		p.held = append(p.held, heldRecord{*s, put})
		if len(p.held) > maxHeld/2 {
			return pastLimit(maxHeld/2, "records ahead of the tables that name them")
		}
		return nil
	})
}

func (p *sdkProcess) addAgent(agent *struct {
	ID   handle `json:"id"`
	Node number `json:"logical_node_id"`
}) error {
	p.agents[agent.ID.id.value] = agent.Node
	return p.budget.Take("")
}

func (p *sdkProcess) addSymbol(symbol *sdkSymbol) error {
	symbol = cmp.Or(symbol.Payload, symbol)
	name := string(cmp.Or(symbol.Formatted, symbol.Name))
	p.symbols[symbol.ID.value] = name
	return p.budget.Take(name)
}

// addText takes rocprofv3's pair of an id and a text, or the test tool's record
// of a call with its arguments.
func (p *sdkProcess) addText(entry *struct {
	Key         number         `json:"key"`
	Value       word           `json:"value"`
	Correlation handle         `json:"correlation_id"`
	Args        jsontext.Value `json:"args"`
}) error {
	text := string(entry.Value)
	if entry.Args != nil {
		text = messageArgument(entry.Args)
		if text == "" {
			return nil
		}
	}
	if !p.texts.has(text) {
		if err := p.budget.Take(text); err != nil {
			return err
		}
	}
	return p.texts.add(entry.Key.or(entry.Correlation.id).value, text)
}

func messageArgument(args jsontext.Value) string {
	var byName struct {
		Message word `json:"message"`
	}
	var list []struct {
		Name  word `json:"name"`
		Value word `json:"value"`
	}
	if json.Unmarshal(args, &byName, lenient) != nil && json.Unmarshal(args, &list, lenient) == nil {
		for _, arg := range list {
			if arg.Name == "message" {
				return string(arg.Value)
			}
		}
	}
	return string(byName.Message)
}

func (p *sdkProcess) addCounted(s *sdkRecord) error {
	dispatch := *cmp.Or(s.Counted, s)
	dispatch.Thread, dispatch.Stream, dispatch.Counted = s.Thread, s.Stream, nil
	if !dispatch.Info.Dispatch.known {
		return nil
	}
	p.counted = append(p.counted, dispatch)
	if len(p.counted) > maxHeld/2 {
		return pastLimit(maxHeld/2, "counter records")
	}
	return nil
}

func (p *sdkProcess) record(s *sdkRecord) Record {
	var r Record
	r.setTimes(s.Start, s.End)
	r.set(HasProcess, &r.Process, p.pid)
	r.setThread(s.Thread)
	r.set(HasStream, &r.Stream, s.Stream.id)
	r.setCorrelation(s.Correlation.id)
	return r
}

func (p *sdkProcess) putKernel(s *sdkRecord) error {
	r, info := p.record(s), &s.Info
	r.Name = p.symbols[info.Kernel.value]
	if r.Name == "" {
		r.Name = fmt.Sprintf("unnamed kernel %d", info.Kernel.value)
	}
	r.set(HasDevice, &r.Device, p.agents[info.Agent.id.value].or(info.Agent.id))
	r.set(HasDispatch, &r.Dispatch, info.Dispatch)
	r.setWorkItems([3]number{info.Grid.X, info.Grid.Y, info.Grid.Z}, [3]number{info.Workgroup.X, info.Workgroup.Y, info.Workgroup.Z})
	return p.emit(&r)
}

// call names a record's domain and operation, by the file's own table if it has one.
func (p *sdkProcess) call(s *sdkRecord, domain sdkDomain) (name, operation string) {
	if kind := s.Kind.value; s.Kind.known && kind >= 0 && kind < int64(len(p.domains)) {
		domain = p.domains[kind]
	}
	if at := s.Operation.value; s.Operation.known && at >= 0 && at < int64(len(domain.Operations)) {
		operation = string(domain.Operations[at])
	}
	return string(domain.Name), operation
}

func (p *sdkProcess) putMarker(s *sdkRecord) error {
	domain, operation := p.call(s, sdkDomain{"MARKER_CORE_API",
		[]word{"roctxMarkA", "roctxRangePushA", "roctxRangePop", "roctxRangeStartA", "roctxRangeStop", "roctxGetThreadId"}})
	r := p.record(s)
	r.Kind, r.Fields = r.markerKind(), r.Fields&^HasCorrelation
	for r.Name = range p.texts.all(s.Correlation.id.value) {
		break
	}
	// In rocprofv3's file, only a marker has a text.
	callsOnly := p.file.format == &testToolJSON
	if !isMarker(domain, operation) && (callsOnly || r.Name == "") {
		return nil
	}
	if callsOnly && !strings.Contains(domain, "RANGE") {
		// The times are those of the call, and say nothing of a range's end.
		r.Fields &^= HasDuration
		r.Kind = Range
		if operation == "roctxMarkA" {
			r.Kind = Mark
		}
	}
	return p.emit(&r)
}

func (p *sdkProcess) putCall(s *sdkRecord) error {
	domain, function := p.call(s, sdkDomain{})
	if !isRuntimeCall(domain) {
		return nil
	}
	r := p.record(s)
	// A hipError_t fills only the low half.
	r.Failed = uint32(s.Returned.Bits.value) != 0
	return p.emitCall(&r, function)
}

func (p *sdkProcess) putCopy(s *sdkRecord) error {
	_, operation := p.call(s, sdkDomain{Operations: []word{"", "h2h", "h2d", "d2h", "d2d"}})
	r := p.record(s)
	r.Kind, r.Name = Copy, between(operation, s.From.id, s.To.id)
	r.set(HasBytes, &r.Bytes, s.Bytes)
	return p.emit(&r)
}
