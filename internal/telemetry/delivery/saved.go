package delivery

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
	"github.com/gpuspin/gpuspin/internal/files/paths"
	"github.com/gpuspin/gpuspin/results"
)

// Saved sends the spans of the result at path, and notes the outcome in that
// file. files has the command's other paths, which the trace file must not replace.
func Saved(ctx context.Context, request Request, path string, files *paths.Set, term Console) error {
	d, err := request.check(term.Notice)
	if err != nil {
		return err
	}
	if d.goesNowhere() {
		return errors.New("nothing was exported: unset that variable, or give --trace-file FILE")
	}
	result, err := results.Read(path)
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	files.Input(append(paths.Records(result), path)...)
	if err := files.Output("--trace-file", request.TraceFile); err != nil {
		return err
	}
	// A result that was traced before stays in its trace, under any later job.
	if result.Trace == nil {
		ctx = callerContext(ctx, term.Notice)
	}
	sent, err := d.export(ctx, term, result, nil, term.Notice)
	if sent == nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if worthNoting(path, result.Trace, sent, d.receiver != nil) {
		if err := replaceTrace(path, sent); err != nil {
			term.Notice(fmt.Sprintf("the result does not note this export: %v", err))
		}
	}
	return err
}

// worthNoting keeps a receiver's count from being replaced by a file's, or by
// that of a later attempt that did worse.
func worthNoting(path string, earlier, sent *results.Trace, toReceiver bool) bool {
	switch {
	case atomicfile.InPlace(path) || reflect.DeepEqual(earlier, sent):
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
		lastEnd = int(decoder.InputOffset())
		if name == "trace" {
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
