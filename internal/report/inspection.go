package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// WriteInspection prints the summary of a trace, with at most top rows in each
// list. A top of 0 prints every row, and names at their full length.
func WriteInspection(w io.Writer, s *profile.Summary, top int) error {
	out := bufio.NewWriter(w)
	for _, source := range s.Files {
		fmt.Fprintf(out, "%s (%s)\n", plain.Line(source.Path), source.Format)
		if source.Dropped != nil {
			fmt.Fprintf(out, "  the profiler dropped %s records\n", quantity.Count(*source.Dropped))
		}
	}
	fmt.Fprintf(out, "\nkernels  %s", quantity.Count(s.Kernels))
	if s.SpanNs != nil {
		fmt.Fprintf(out, " in %s", quantity.Nanoseconds(float64(*s.SpanNs)))
	}
	fmt.Fprintf(out, "\nmarkers  %s (%s marks, %s ranges)\ncopies   %s\n",
		quantity.Count(s.Markers), quantity.Count(s.Marks), quantity.Count(s.Ranges), quantity.Count(s.Copies))
	fmt.Fprintf(out, "calls    %s (%s launches)\n", quantity.Count(s.Calls), quantity.Count(s.LaunchCalls))
	for _, list := range []struct {
		title  string
		groups []*profile.Group
	}{
		{"kernel", s.ByName}, {"process", s.ByProcess}, {"thread", s.ByThread}, {"stream", s.ByStream},
		{"device", s.ByDevice}, {"marker", s.MarkersByText}, {"copy", s.CopiesByWay},
	} {
		writeGroups(out, list.title, list.groups, top)
	}
	if len(s.Notes) > 0 {
		fmt.Fprintln(out)
	}
	for _, note := range s.Notes {
		fmt.Fprintln(out, "note:", plain.Line(note))
	}
	return out.Flush()
}

func writeGroups(out io.Writer, title string, groups []*profile.Group, top int) {
	// Names come last, and are cut so that a row fits 100 columns.
	const row, nameRunes = "%11s %9s %9s %9s %9s  %s\n", 47
	if len(groups) == 0 {
		return
	}
	fmt.Fprintf(out, "\n"+row, "count", "total", "min", "mean", "max", title)
	for i, group := range groups {
		if top > 0 && i == top {
			fmt.Fprintf(out, row, "", "", "", "", "", fmt.Sprintf("and %s more (--top 0 shows all)", quantity.Count(uint64(len(groups)-i))))
			break
		}
		name := []rune(plain.Line(groupTitle(group)))
		if top > 0 && len(name) > nameRunes {
			name = append(name[:nameRunes-3], '.', '.', '.')
		}
		total, least, mean, most := "-", "-", "-", "-"
		if d := group.Durations; d != nil {
			total, least = quantity.Nanoseconds(float64(d.TotalNs)), quantity.Nanoseconds(float64(d.MinNs))
			mean, most = quantity.Nanoseconds(d.MeanNs), quantity.Nanoseconds(float64(d.MaxNs))
		}
		fmt.Fprintf(out, row, quantity.Count(group.Count), total, least, mean, most, string(name))
	}
}

func groupTitle(g *profile.Group) string {
	var parts []string
	if g.Name != nil {
		parts = append(parts, *g.Name)
	}
	for _, id := range []struct {
		name  string
		value *int64
	}{{"pid", g.Process}, {"tid", g.Thread}, {"device", g.Device}, {"stream", g.Stream}} {
		if id.value != nil {
			parts = append(parts, fmt.Sprint(id.name, " ", *id.value))
		}
	}
	if g.Bytes != nil {
		parts = append(parts, quantity.Count(uint64(*g.Bytes))+" bytes")
	}
	return strings.Join(parts, ", ")
}
