package profile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

// Summary describes a trace of any program. Its names are not escaped.
type Summary struct {
	// Format is that of the files, joined with + where they differ.
	Format string `json:"format"`
	// Markers is Marks plus Ranges.
	Kernels uint64 `json:"kernels"`
	Markers uint64 `json:"markers"`
	Marks   uint64 `json:"marks"`
	Ranges  uint64 `json:"ranges"`
	Copies  uint64 `json:"copies"`
	// Calls counts the calls to the runtime or driver, of which LaunchCalls launch a kernel or a graph.
	Calls       uint64 `json:"calls"`
	LaunchCalls uint64 `json:"launch_calls"`
	// SpanNs runs from the first kernel's start to the last one's end.
	SpanNs *int64 `json:"span_ns"`
	// The lists by name come longest first, and those by id in the order of their
	// ids. Each of the latter is empty if the trace does not give that id.
	ByName        []*Group `json:"by_name"`
	ByProcess     []*Group `json:"by_process"`
	ByThread      []*Group `json:"by_thread"`
	ByStream      []*Group `json:"by_stream"`
	ByDevice      []*Group `json:"by_device"`
	MarkersByText []*Group `json:"markers_by_text"`
	CopiesByWay   []*Group `json:"copies_by_direction"`
	Files         []Source `json:"files"`
	Notes         []string `json:"notes"`
}

// Group sums the records that share a name or an id.
type Group struct {
	Name    *string `json:"name,omitempty"`
	Process *int64  `json:"pid,omitempty"`
	Thread  *int64  `json:"tid,omitempty"`
	Device  *int64  `json:"device,omitempty"`
	Stream  *int64  `json:"stream,omitempty"`
	Count   uint64  `json:"count"`
	// Durations is nil if no record of the group has one.
	Durations *Durations `json:"durations"`
	Bytes     *int64     `json:"bytes,omitempty"`
}

// Durations describes the records whose times make sense.
type Durations struct {
	Count   uint64  `json:"count"`
	TotalNs int64   `json:"total_ns"`
	MinNs   int64   `json:"min_ns"`
	MeanNs  float64 `json:"mean_ns"`
	MaxNs   int64   `json:"max_ns"`
}

// Timed reports whether the record has a duration that can be believed: its end
// is neither zero nor before its start.
func (r *Record) Timed() bool {
	return r.Fields.Has(HasDuration) && r.StartNs >= 0 && r.EndNs >= r.StartNs && r.EndNs > 0
}

func (g *Group) add(r *Record) {
	g.Count++
	if r.Kind == Copy && r.Fields.Has(HasBytes) {
		if g.Bytes == nil {
			g.Bytes = new(int64)
		}
		*g.Bytes += r.Bytes
	}
	if r.Kind == Mark || !r.Timed() {
		return
	}
	took := r.EndNs - r.StartNs
	if g.Durations == nil {
		g.Durations = &Durations{MinNs: took}
	}
	d := g.Durations
	d.Count++
	d.TotalNs, d.MinNs, d.MaxNs = d.TotalNs+took, min(d.MinNs, took), max(d.MaxNs, took)
	d.MeanNs += (float64(took) - d.MeanNs) / float64(d.Count)
}

func (g *Group) totalNs() int64 {
	if g.Durations == nil {
		return 0
	}
	return g.Durations.TotalNs
}

// A place is some of a record's ids.
type place struct {
	fields Fields
	// file keeps apart processes that have no id.
	file                            int
	process, thread, device, stream int64
}

type summariser struct {
	Summary
	// spellings leads from a name as the trace has it to its entry in names.
	spellings, names, texts, ways map[string]*Group
	places                        [4]map[place]*Group
	budget                        NameBudget
	first, last                   int64
}

// otherTexts collects markers once there are too many texts to list, as when
// each holds a step number.
const (
	otherTexts = "(other texts)"
	mostTexts  = 10_000
)

// Summarize reads the given files and folders. A path without a trace is an error.
func Summarize(ctx context.Context, paths []string) (*Summary, error) {
	s := summariser{
		spellings: map[string]*Group{}, names: map[string]*Group{}, texts: map[string]*Group{}, ways: map[string]*Group{},
		places: [4]map[place]*Group{{}, {}, {}, {}},
	}
	listing, err := Read(ctx, paths, s.add)
	if err != nil {
		return nil, err
	}
	if len(listing.Missing) > 0 {
		return nil, exit.Usage.Errorf("%s", strings.Join(listing.Missing, "; "))
	}
	var formats []string
	for _, source := range listing.Sources {
		formats = append(formats, source.Format)
	}
	slices.Sort(formats)
	s.Format, s.Files, s.Notes = strings.Join(slices.Compact(formats), "+"), listing.Sources, listing.AllNotes()
	s.Markers = s.Marks + s.Ranges
	if s.last > 0 {
		s.SpanNs = new(s.last - s.first)
	}
	s.ByName, s.MarkersByText, s.CopiesByWay = longestFirst(s.names), longestFirst(s.texts), longestFirst(s.ways)
	s.ByProcess, s.ByThread, s.ByStream, s.ByDevice = byID(s.places[0]), byID(s.places[1]), byID(s.places[2]), byID(s.places[3])
	return &s.Summary, nil
}

// AllNotes gives the listing's notes and then each file's.
func (l *Listing) AllNotes() []string {
	notes := append([]string{}, l.Notes...)
	for _, source := range l.Sources {
		for _, note := range source.Notes {
			notes = append(notes, source.Path+": "+note)
		}
	}
	return notes
}

func (s *summariser) named(groups map[string]*Group, name string) (*Group, error) {
	if group := groups[name]; group != nil {
		return group, nil
	}
	groups[name] = &Group{Name: new(name)}
	return groups[name], s.budget.Take(name)
}

func (s *summariser) add(r *Record) error {
	groups, name := s.texts, r.Name
	switch r.Kind {
	case Kernel:
		return s.addKernel(r)
	case Call:
		s.Calls++
		if r.Role == Launch || r.Role == GraphLaunch {
			s.LaunchCalls++
		}
		return nil
	case Mark:
		s.Marks++
	case Range:
		s.Ranges++
	case Copy:
		s.Copies++
		groups, name = s.ways, cmp.Or(name, "unknown")
	}
	if len(groups) >= mostTexts && groups[name] == nil {
		name = otherTexts
	}
	group, err := s.named(groups, name)
	group.add(r)
	return err
}

func (s *summariser) addKernel(r *Record) (err error) {
	s.Kernels++
	group := s.spellings[r.Name]
	if group == nil {
		group, err = s.named(s.names, DisplayName(r.Name))
		if err == nil && *group.Name != r.Name {
			err = s.budget.Take(r.Name)
		}
		s.spellings[r.Name] = group
	}
	group.add(r)
	if r.Fields.Has(HasStart) && r.Timed() {
		if s.last == 0 || r.StartNs < s.first {
			s.first = r.StartNs
		}
		s.last = max(s.last, r.EndNs)
	}
	process := place{process: r.Process}
	if !r.Fields.Has(HasProcess) {
		process.file = r.Source.Group
	}
	thread, stream := process, process
	thread.thread, stream.device, stream.stream = r.Thread, r.Device, r.Stream
	for i, by := range [...]struct {
		place
		needs, shows Fields
	}{
		{process, HasProcess, HasProcess},
		{thread, HasThread, HasProcess | HasThread},
		{stream, HasStream, HasProcess | HasDevice | HasStream},
		{place{device: r.Device}, HasDevice, HasDevice},
	} {
		if !r.Fields.Has(by.needs) {
			continue
		}
		by.fields = r.Fields & by.shows
		group = s.places[i][by.place]
		if group == nil {
			group = by.group()
			s.places[i][by.place] = group
			if len(s.places[i]) > MaxPlaces {
				return ErrPlaces
			}
		}
		group.add(r)
	}
	return err
}

func (p place) group() *Group {
	id := func(field Fields, value int64) *int64 {
		if !p.fields.Has(field) {
			return nil
		}
		return &value
	}
	return &Group{Process: id(HasProcess, p.process), Thread: id(HasThread, p.thread), Device: id(HasDevice, p.device), Stream: id(HasStream, p.stream)}
}

func longestFirst(groups map[string]*Group) []*Group {
	list := slices.AppendSeq([]*Group{}, maps.Values(groups))
	slices.SortFunc(list, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.totalNs(), a.totalNs()), cmp.Compare(b.Count, a.Count), cmp.Compare(*a.Name, *b.Name))
	})
	return list
}

func byID(groups map[place]*Group) []*Group {
	list := []*Group{}
	for _, p := range slices.SortedFunc(maps.Keys(groups), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.process, b.process), cmp.Compare(a.thread, b.thread),
			cmp.Compare(a.device, b.device), cmp.Compare(a.stream, b.stream), cmp.Compare(a.fields, b.fields))
	}) {
		list = append(list, groups[p])
	}
	return list
}
