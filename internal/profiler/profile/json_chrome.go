package profile

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// chromeJSON is the trace event format, as Kineto and rocprof v1 write it.
var chromeJSON = format{name: "chrome-json", tool: "rocprof", holds: everything, lacks: NoMarks | NoRanges | NoSyncCalls | NoDropCount}

type chromeEvent struct {
	Phase    word           `json:"ph"`
	Category word           `json:"cat"`
	Name     word           `json:"name"`
	Process  number         `json:"pid"`
	Thread   number         `json:"tid"`
	Start    microseconds   `json:"ts"`
	Duration microseconds   `json:"dur"`
	ID       number         `json:"id"`
	Args     jsontext.Value `json:"args"`
}

type chromeArgs struct {
	Label       word   `json:"name"`
	Correlation number `json:"correlation"`
	Device      number `json:"device"`
	Stream      number `json:"stream"`
	Bytes       number `json:"bytes"`
	Node        number `json:"graph node id"`
	Grid        extent `json:"grid"`
	Block       extent `json:"block"`

	// Description is rocmProfileData's.
	Description word `json:"desc"`

	// The rest are rocprof v1's.
	KernelName word   `json:"KernelName"`
	BeginNs    number `json:"BeginNs"`
	EndNs      number `json:"EndNs"`
	Process    number `json:"pid"`
	Thread     number `json:"tid"`
	GPU        number `json:"gpu-id"`
	DeviceID   number `json:"dev-id"`
	StreamID   number `json:"stream-id"`
	WorkItems  number `json:"grd"`
	Workgroup  number `json:"wgr"`
}

// An extent is a geometry written as [x, y, z] or as one number.
type extent struct{ axes [3]number }

func (e *extent) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '[' {
		return e.axes[0].UnmarshalJSONFrom(d)
	}
	var axes []number
	err := json.UnmarshalDecode(d, &axes)
	copy(e.axes[:], axes)
	return err
}

func (e *chromeEvent) args() (args chromeArgs, err error) {
	if e.Args.Kind() == '{' {
		err = json.Unmarshal(e.Args, &args, lenient)
	}
	return args, err
}

// isSpan is true for the one event that stands for a span or an instant.
func (e *chromeEvent) isSpan() bool {
	return e.Phase == "X" || e.Phase == "i" || e.Phase == "I"
}

// A chromeReader reads its file twice, since a kernel may come before the call
// that launched it.
type chromeReader struct {
	*reader
	launches index[launch]
	// process is the one that made every call, unless there were several.
	process number
	several bool
	// sections are rocprof v1's names for its rows, which it gives as pids.
	sections map[int64]string
	// profiled is true if rocprof v1 listed kernels from its profiler. Its tracer
	// may list the same ones again.
	profiled  bool
	fractions bool
	kernels   bool
	// epoch is what Kineto took from each time. Added again, it gives the system's clock.
	epoch number
	// spans counts the events with a time, and familiar is true once the file is
	// seen to be Kineto's or rocprof's.
	spans    int
	familiar bool
}

func readChrome(r *reader) error {
	c := &chromeReader{reader: r, sections: map[int64]string{}}
	if err := c.events(c.survey); err != nil {
		return err
	}
	if c.several {
		c.process = number{}
	}
	r.source.OneProcess = !c.several
	if err := c.events(c.read); err != nil {
		return err
	}
	if !c.fractions {
		r.source.ResolutionNs = 1000
	}
	if !c.kernels && !c.familiar && c.spans > 0 {
		return unknown(`a Chrome trace from neither Kineto, rocprof nor rocmProfileData: none of its events has "cat": "kernel"`)
	}
	if !c.kernels {
		r.note(`no event has "cat": "kernel"`)
	}
	return nil
}

// events visits each event, with a B and its E joined into one X.
func (c *chromeReader) events(visit func(*chromeEvent) error) error {
	const overhead = 256
	open, held := map[[2]number][]chromeEvent{}, 0
	join := func(e *chromeEvent) error {
		row := [2]number{e.Process, e.Thread}
		switch stack := open[row]; {
		case e.Phase == "B":
			held += overhead + len(e.Name) + len(e.Args)
			if held > maxNameBytes {
				return pastLimit(maxNameBytes>>20, "MiB of events that have begun and not ended")
			}
			open[row] = append(stack, *e)
			return nil
		case e.Phase == "E" && len(stack) > 0:
			span := stack[len(stack)-1]
			open[row] = stack[:len(stack)-1]
			if len(stack) == 1 {
				delete(open, row)
			}
			held -= overhead + len(span.Name) + len(span.Args)
			span.Phase, span.Duration.ns = "X", known(e.Start.ns.value-span.Start.ns.value)
			return visit(&span)
		}
		return visit(e)
	}
	return c.file.walkJSON(c.ctx, func(d *document) (err error) {
		if d.PeekKind() == '[' {
			err = each(d, join)
		} else {
			err = d.members(func(name string) error {
				switch name {
				case "traceEvents":
					return each(d, join)
				case "baseTimeNanoseconds":
					return decode(d, &c.epoch)
				case "schemaVersion", "deviceProperties":
					c.familiar = true
				case "WARNING", "ERROR":
					return each(d, func(text *word) error {
						c.note(fmt.Sprintf("Kineto says: %.300s", strings.TrimSpace(string(*text))))
						return nil
					})
				}
				return d.SkipValue()
			})
		}
		if err != nil {
			return err
		}
		return d.end()
	})
}

func isCallCategory(category string) bool {
	return strings.HasSuffix(category, "runtime") || strings.HasSuffix(category, "driver")
}

// record gives an event's name and times. A zero is left alone, so that a missing timestamp still looks like one.
func (c *chromeReader) record(e *chromeEvent) Record {
	r, start := Record{Name: string(e.Name)}, e.Start.ns
	if start.value != 0 || e.Duration.ns.value != 0 {
		start.value += c.epoch.value
	}
	r.setTimes(start, start.plus(e.Duration.ns))
	return r
}

func (c *chromeReader) survey(e *chromeEvent) error {
	category := strings.ToLower(string(e.Category))
	isCall := isCallCategory(category)
	if !isCall && category != "" {
		return nil
	}
	args, err := e.args()
	switch {
	case e.Phase == "M" && e.Name == "process_name" && xlaPlane.MatchString(string(args.Label)):
		return errXLA
	case e.Phase == "M" && e.Name == "process_name" && (args.Label == markerSection || args.Label == copySection):
		if len(c.sections) < maxNames {
			c.sections[e.Process.value] = string(args.Label)
		}
	case args.KernelName != "":
		c.profiled = true
	case isCall && args.Correlation.known:
		c.several = c.several || c.process.known && c.process != e.Process
		c.process = e.Process
		// On ROCm the geometry is on the call, in threads for the calls named Ext or Hcc.
		if name := string(e.Name); strings.HasPrefix(name, "hipExtModule") || strings.HasPrefix(name, "hipHccModule") {
			args.Grid.axes = inBlocks(args.Grid.axes, args.Block.axes)
		}
		return c.launches.add(args.Correlation.value, launch{e.Process, e.Thread, args.Grid.axes, args.Block.axes})
	}
	return err
}

func (c *chromeReader) read(e *chromeEvent) error {
	if !e.isSpan() {
		return nil
	}
	c.spans++
	r, category := c.record(e), strings.ToLower(string(e.Category))
	if isCallCategory(category) {
		return c.readCall(e, &r)
	}
	switch category {
	case "":
		return c.readRocprof(e)
	case "cpu_op", "operator", "python_function":
		c.familiar = true
		return nil
	case "user_annotation":
		r.Kind, c.familiar = Mark, true
		if e.Duration.ns.value != 0 {
			r.Kind = Range
		}
		r.set(HasProcess, &r.Process, e.Process)
		r.set(HasThread, &r.Thread, e.Thread)
		return c.emit(&r)
	case "gpu_memcpy", "memcpy":
		r.Kind, r.Name, c.familiar = Copy, direction(r.Name), true
	case "kernel":
		c.kernels = true
		c.fractions = c.fractions || r.StartNs%1000 != 0 || r.EndNs%1000 != 0
	default:
		return nil
	}
	args, err := e.args()
	if err != nil {
		return err
	}
	call := launchOf(&c.launches, args.Correlation, number{})
	r.set(HasProcess, &r.Process, call.process.or(c.process))
	r.set(HasThread, &r.Thread, call.thread)
	r.set(HasStream, &r.Stream, args.Stream.or(e.Thread))
	r.set(HasDevice, &r.Device, args.Device.or(e.Process))
	if args.Grid.axes[0].known || args.Block.axes[0].known {
		r.setGeometry(args.Grid.axes, args.Block.axes)
	} else if r.Kind == Kernel {
		r.setGeometry(call.grid, call.block)
	}
	if args.Node.value != 0 {
		r.set(HasNode, &r.Node, args.Node)
	}
	r.set(HasBytes, &r.Bytes, args.Bytes)
	if !c.several {
		r.set(HasCorrelation, &r.Correlation, args.Correlation)
	}
	return c.emit(&r)
}

func (c *chromeReader) readCall(e *chromeEvent, r *Record) error {
	args, err := e.args()
	if err != nil {
		return err
	}
	c.familiar = true
	r.set(HasProcess, &r.Process, e.Process)
	r.set(HasThread, &r.Thread, e.Thread)
	if !c.several {
		r.set(HasCorrelation, &r.Correlation, args.Correlation)
	}
	return c.emitCall(r, r.Name)
}

const (
	markerSection = "Markers and Ranges"
	copySection   = "COPY"
)

func (c *chromeReader) readRocprof(e *chromeEvent) error {
	args, err := e.args()
	if err != nil {
		return err
	}
	r := Record{Name: string(e.Name)}
	if args.BeginNs.known {
		r.setTimes(args.BeginNs, args.EndNs)
		c.fractions, c.familiar = true, true
	} else {
		r.setTimes(e.Start.ns, e.Start.ns.plus(e.Duration.ns))
	}
	r.set(HasProcess, &r.Process, args.Process)
	r.setThread(args.Thread)
	switch section := c.sections[e.Process.value]; {
	case section == markerSection:
		// A mark is given a length of 1 ns.
		r.Kind = Range
		if r.EndNs-r.StartNs <= 1 {
			r.Kind, r.EndNs = Mark, r.StartNs
		}
	case section == copySection || args.DeviceID.known && strings.HasPrefix(r.Name, "Copy") && direction(r.Name) != "":
		if strings.HasPrefix(r.Name, "Fill") {
			return nil
		}
		r.Kind, r.Name = Copy, direction(r.Name)
	case args.KernelName != "":
		c.source.Lacks |= rocprofLacks
		r.set(HasDevice, &r.Device, args.GPU)
		r.setWorkItems([3]number{args.WorkItems}, [3]number{args.Workgroup})
	case args.DeviceID.known && !c.profiled && r.Name != "<barrier packet>" && r.Name != "Marker" && r.Name != "FillBuffer":
		r.set(HasDevice, &r.Device, args.DeviceID)
		r.set(HasStream, &r.Stream, args.StreamID)
		c.source.ZeroStream = true
		c.source.Lacks |= NoGeometry | NoCorrelation | NoLaunchCalls | NoCopySizes
	default:
		return nil
	}
	c.kernels = c.kernels || r.Kind == Kernel
	return c.emit(&r)
}
