// Package report renders results, comparisons and profiler verdicts for people
// and for other tools.
//
// Each of those is a [Subject]. For people a subject builds one document, which
// the table, Markdown and HTML formats only lay out, so all three say the same.
// Strings stay raw until a format writes them, and each format escapes them all.
package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/results"
)

// Subject is something to report on.
type Subject interface {
	document() *document
	records() []record
	suites() []junit.Suite
	origin() string
}

// source is the file that a subject came from, if any.
type source struct{ path string }

func (s source) origin() string { return s.path }

// Write is [Render] for results.
func Write(w io.Writer, format string, all ...*results.Result) error {
	subjects := make([]Subject, len(all))
	for i, result := range all {
		subjects[i] = resultSubject{Result: result}
	}
	return Render(w, format, subjects...)
}

// Render writes subjects as table, markdown, html, csv, junit or json. Results
// can also be csv-workers, bench, perfetto, nccl-tests or jsonl. The table leaves
// out [Warnings], which belong on standard error. After results.ErrCutShort the
// output is whole.
func Render(w io.Writer, format string, subjects ...Subject) error {
	out := bufio.NewWriter(w)
	err := render(out, format, subjects)
	if err != nil && !errors.Is(err, results.ErrCutShort) {
		return err
	}
	return cmp.Or(out.Flush(), err)
}

func render(w io.Writer, format string, subjects []Subject) error {
	switch format {
	case "table", "markdown":
		for i, doc := range documents(subjects) {
			if i > 0 {
				fmt.Fprintln(w)
			}
			if format == "table" {
				writeText(w, doc)
			} else {
				writeMarkdown(w, doc)
			}
		}
		return nil
	case "html":
		return writeHTML(w, documents(subjects))
	case "csv":
		return writeRecords(w, gather(byDate(subjects), Subject.records))
	case "junit":
		return junit.Write(w, gather(summarized(subjects), Subject.suites)...)
	}
	// The other formats have no place for a file that could not be read.
	subjects = slices.DeleteFunc(slices.Clone(subjects), func(s Subject) bool { _, is := s.(unreadableSubject); return is })
	if format == "json" {
		if len(subjects) != 1 {
			return exit.Usage.Errorf("the json format holds one result, and these files hold %d: only the ranks of one job merge", len(subjects))
		}
		return plain.JSON(w, subjects[0])
	}
	all := Results(byDate(subjects))
	if len(all) < len(subjects) {
		return exit.Usage.Errorf("the %s format is only for the results of runs, not for a comparison or a profiler's verdict", format)
	}
	return renderResults(w, format, all)
}

func renderResults(w io.Writer, format string, all []*results.Result) error {
	switch format {
	case "csv-workers":
		records := gather(all, workerRecords)
		if records == nil {
			records = gather(all, runRecords)
		}
		return writeRecords(w, records)
	case "bench":
		for _, result := range all {
			writeBench(w, result)
		}
		return nil
	case "perfetto":
		return writePerfetto(w, all)
	case "nccl-tests", "jsonl":
		write := WriteNCCLTests
		if format == "jsonl" {
			write = WriteJSONL
		}
		return errors.Join(gather(all, func(result *results.Result) []error { return []error{write(w, result)} })...)
	}
	return exit.Usage.Errorf("unknown format %q", format)
}

func gather[From, To any](items []From, parts func(From) []To) []To {
	var all []To
	for _, item := range items {
		all = append(all, parts(item)...)
	}
	return all
}

// Results returns those subjects that are results.
func Results(subjects []Subject) []*results.Result {
	var all []*results.Result
	for _, subject := range subjects {
		if s, ok := subject.(resultSubject); ok {
			all = append(all, s.Result)
		}
	}
	return all
}

// Warnings returns what the subjects warn of.
func Warnings(subjects ...Subject) []string {
	return capped(unique(gather(subjects, func(s Subject) []string {
		if result, is := s.(resultSubject); is {
			return result.Warnings
		}
		return s.document().warnings
	})))
}

// byDate puts results in the order that they were made, after all other subjects.
func byDate(subjects []Subject) []Subject {
	start := func(s Subject) int64 {
		if result, is := s.(resultSubject); is {
			return result.StartUnixNs
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(subjects), func(a, b Subject) int { return cmp.Compare(start(a), start(b)) })
}

// documents puts an overview before those of several subjects, so that a
// failure cannot hide further down. A survey that covers them all is one already.
func documents(subjects []Subject) []*document {
	subjects = summarized(subjects)
	docs := gather(subjects, func(s Subject) []*document { return []*document{s.document()} })
	for i := 0; i < len(docs) && len(docs) > 1; i++ {
		docs[i].path = subjects[i].origin()
	}
	if s, is := subjects[0].(*survey); len(docs) == 1 || is && !slices.ContainsFunc(subjects[1:], s.omits) {
		return docs
	}
	t := &table{columns: []column{{name: "file", words: true}, {name: "verdict", words: true}, {name: "figure", words: true}, {name: "what", words: true}}}
	passed := 0
	for _, doc := range docs {
		figure, rowTone := "", doc.tone
		if len(doc.headlines) > 0 {
			figure = doc.headlines[0].name + " " + doc.headlines[0].sentence()
		}
		if doc.tone == good {
			passed, rowTone = passed+1, neutral
		}
		t.add(rowTone, cmp.Or(doc.path, "the results"), doc.verdict, figure, doc.title)
	}
	overview := &document{
		tone: good, verdict: "ok", title: fmt.Sprintf("%d of %d reports are ok", passed, len(docs)),
		sections: []section{{heading: "Reports", table: t.compact()}},
	}
	if passed < len(docs) {
		overview.tone, overview.verdict = bad, "not ok"
	}
	return slices.Insert(docs, 0, overview)
}
