package tracing

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// A level sorts runs into spans of its name.
type level struct {
	name string
	of   func(*results.Run) int
}

// levels returns the ways in which the result's runs differ, outermost first.
func (p *spanTree) levels() []level {
	return slices.DeleteFunc([]level{
		{"point", func(r *results.Run) int { return r.Point }},
		{"repeat", func(r *results.Run) int { return r.Repeat }},
		{"rank", func(r *results.Run) int { return r.Rank }},
	}, func(l level) bool {
		return !slices.ContainsFunc(p.runs, func(r *runNode) bool { return l.of(r.Run) != l.of(p.runs[0].Run) })
	})
}

// writeOverview makes the spans from the root down to the run spans.
func (p *spanTree) writeOverview(w otlp.Writer) error {
	result := p.result
	root := p.overviewSpan(strings.TrimSpace("gpuspin "+otlp.Text(result.Command)), p.seed, p.parent)
	root.Attributes = append(root.Attributes,
		otlp.String("gpuspin.command", result.Command),
		otlp.String("gpuspin.trace.detail", string(p.detail)),
		otlp.Count("gpuspin.trace.spans", p.trace.Spans),
		otlp.Count("gpuspin.trace.parts", p.trace.Parts),
		otlp.Count("gpuspin.trace.omitted", p.trace.Omitted))
	root.Attributes = appendFields(root.Attributes, "gpuspin.job.", result.Job)
	whole := p.liveExtent
	whole.add(result.StartUnixNs, result.EndUnixNs)
	return p.writeGroup(w, group{root, p.seed, whole, result.Status, result.Error, p.runs}, p.levels())
}

// A group is a span above the run spans, with what it has of its own before
// its runs add theirs.
type group struct {
	span    otlp.Span
	seed    seed
	extent  extent
	status  results.Status
	problem *string
	runs    []*runNode
}

func (p *spanTree) writeGroup(w otlp.Writer, g group, below []level) error {
	for _, run := range g.runs {
		g.extent.add(run.BeginUnixNs, run.EndUnixNs)
		for _, l := range run.workers {
			g.extent.join(l.extent)
		}
		g.status, g.problem = g.status.Worse(run.Status), cmp.Or(g.problem, run.Error)
	}
	g.span.Start, g.span.End = g.extent.start, g.extent.end
	g.span.Attributes = p.appendShared(g.span.Attributes, g.runs)
	setStatus(&g.span, g.status, g.problem)
	if err := w.Write(p.resources.shared(g.runs), &g.span); err != nil {
		return err
	}
	if len(below) == 0 {
		return p.writeRuns(w, g.runs, g.span.ID)
	}
	level := below[0]
	rest := slices.SortedStableFunc(slices.Values(g.runs), func(a, b *runNode) int { return cmp.Compare(level.of(a.Run), level.of(b.Run)) })
	for len(rest) > 0 {
		value, n := level.of(rest[0].Run), 1
		for n < len(rest) && level.of(rest[n].Run) == value {
			n++
		}
		child := group{seed: g.seed.child(seedGroup, uint64(value)), runs: rest[:n]}
		child.span = p.overviewSpan(level.name, child.seed, g.span.ID)
		if err := p.writeGroup(w, child, below[1:]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// appendShared describes whatever all the runs of a group have in common.
func (p *spanTree) appendShared(attributes []otlp.Attribute, runs []*runNode) []otlp.Attribute {
	if len(runs) == 0 {
		return attributes
	}
	first := runs[0]
	point, repeat, rank := true, true, true
	for _, run := range runs {
		point, repeat, rank = point && run.Point == first.Point, repeat && run.Repeat == first.Repeat, rank && run.Rank == first.Rank
	}
	if point {
		attributes = append(attributes, otlp.Int(keyPoint, first.Point), otlp.String(keyWorkload, string(first.Workload)))
		attributes = appendFields(attributes, "gpuspin.config.", first.Config)
	}
	if repeat {
		attributes = append(attributes, otlp.Int(keyRepeat, first.Repeat))
	}
	if rank {
		attributes = append(attributes, otlp.Int(keyRank, first.Rank))
	}
	if len(runs) == 1 {
		attributes = appendFields(attributes, "gpuspin.totals.", first.Totals)
		attributes = appendFields(attributes, "gpuspin.pace.", first.Pace)
		return appendFields(attributes, "gpuspin.limit.", first.Limit)
	}
	if point && rank {
		all := make([]results.Run, len(runs))
		for i, run := range runs {
			all[i] = *run.Run
		}
		for _, summary := range results.Summarize(all) {
			attributes = appendFields(attributes, "gpuspin.summary.", summary)
		}
	}
	return attributes
}

func (p *spanTree) writeRuns(w otlp.Writer, runs []*runNode, parent trace.SpanID) error {
	for _, run := range runs {
		run.parent = parent
		for _, l := range run.workers {
			span := p.overviewSpan(kernel.Range, l.seed, parent)
			span.Start, span.End, span.Attributes = l.extent.start, l.extent.end, l.attributes()
			if health := l.health(); health != nil {
				span.Attributes = appendHealth(span.Attributes, "gpuspin.health.", health)
				span.Events = appendHealthEvents(nil, health, span.Start, math.MaxInt64)
				for i := range span.Events {
					// A fault that ends a run is read after it.
					span.Events[i].Time = min(span.Events[i].Time, span.End)
				}
			}
			setStatus(&span, run.Status, run.Error)
			if err := w.Write(l.resource, &span); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *spanTree) overviewSpan(name string, s seed, parent trace.SpanID) otlp.Span {
	return otlp.Span{Trace: p.traceID, TraceState: p.state, ID: s.spanID(), Parent: parent, Name: name}
}

func setStatus(span *otlp.Span, status results.Status, problem *string) {
	status = status.Worse(results.OK)
	span.Attributes = append(span.Attributes, otlp.String("gpuspin.status", string(status)))
	if status != results.OK && status != results.Running {
		span.Error = otlp.Text(cmp.Or(deref(problem), string(status)))
		span.Attributes = append(span.Attributes, otlp.String("error.type", string(status)))
	}
}
