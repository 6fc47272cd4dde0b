package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/results"
)

type exportCmd struct {
	Result string    `arg:"" help:"A result file. Batch and kernel spans need the records that it names."`
	Spans  spanFlags `embed:""`
}

func (c *exportCmd) Run(ctx context.Context, term *console) error {
	d, err := c.Spans.check(term.notice)
	if err != nil {
		return err
	}
	if d.goesNowhere() {
		return errors.New("nothing was exported: unset that variable, or give --trace-file FILE")
	}
	result, err := results.Read(c.Result)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	inputs := []string{c.Result}
	for _, reference := range recordsReferences(result) {
		inputs = append(inputs, **reference)
	}
	if err := refuseSameFile(c.Spans.TraceFile, slices.Compact(inputs)...); err != nil {
		return err
	}
	// A result that was traced before stays in its trace, under any later job.
	if result.Trace == nil {
		ctx = callerContext(ctx, term.notice)
	}
	sent, err := d.export(ctx, term, result, term.notice)
	if sent == nil {
		return fmt.Errorf("%s: %w", c.Result, err)
	}
	if c.worthNoting(result.Trace, sent, d.receiver != nil) {
		if err := replaceTrace(c.Result, sent); err != nil {
			term.notice(fmt.Sprintf("the result does not note this export: %v", err))
		}
	}
	return err
}

// worthNoting keeps a receiver's count from being replaced by a file's, or by
// that of a later attempt that did worse.
func (c *exportCmd) worthNoting(earlier, sent *results.Trace, toReceiver bool) bool {
	switch {
	case atomicfile.InPlace(c.Result) || reflect.DeepEqual(earlier, sent):
		return false
	case earlier == nil:
		return true
	}
	return toReceiver && (sent.Delivered == sent.Spans && sent.Spans > 0 || sent.Delivered > earlier.Delivered)
}

// replaceTrace changes one field of a result file and leaves the rest byte for
// byte, since a later release may have written fields that this one lacks.
func replaceTrace(path string, trace *results.Trace) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	value, err := json.MarshalIndent(trace, "  ", "  ")
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return fmt.Errorf("%s is not plain UTF-8", path)
	}
	var start, end, lastEnd int
	for decoder.More() {
		var old json.RawMessage
		name, err := decoder.Token()
		if err == nil {
			err = decoder.Decode(&old)
		}
		if err != nil {
			return err
		}
		if lastEnd = int(decoder.InputOffset()); name == "trace" {
			start, end = lastEnd-len(old), lastEnd
		}
	}
	if end == 0 {
		start, end, value = lastEnd, lastEnd, append([]byte(",\n  \"trace\": "), value...)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(slices.Concat(text[:start], value, text[end:]))
		return err
	})
}
