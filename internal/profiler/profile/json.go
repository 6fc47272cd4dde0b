package profile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
)

// A document is a JSON file that is read one record at a time.
type document struct {
	*jsontext.Decoder
	in   text
	read int64
	// failure is why the text ended early, in words that the decoder has not wrapped.
	failure error
}

// lenient accepts what profilers write by hand: raw bytes in names, and repeated keys.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var errLongValue = pastLimit(maxValueBytes>>20, "MiB for one JSON record")

// Read feeds the decoder, which buffers a whole value however long it is.
func (d *document) Read(p []byte) (int, error) {
	if d.read-d.InputOffset() > maxValueBytes {
		d.failure = errLongValue
		return 0, errLongValue
	}
	n, err := d.in.Read(p)
	if !errors.Is(err, io.EOF) {
		d.failure = err
	}
	d.read += int64(n)
	return n, err
}

// walkJSON runs walk over the file, and adds the place to its error.
func (f *file) walkJSON(ctx context.Context, walk func(*document) error) error {
	in, err := f.openText(ctx)
	if err != nil {
		return err
	}
	defer in.Close()
	d := &document{in: in}
	d.Decoder = jsontext.NewDecoder(d, lenient)
	err = walk(d)
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	switch _, isUnknown := errors.AsType[*unknownError](err); {
	case err == nil || isUnknown:
		return err
	case d.failure != nil:
		err = d.failure
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return fmt.Errorf("the JSON is cut off at byte %d", d.read)
	case syntax != nil:
		line, near := f.textAt(ctx, syntax.ByteOffset)
		return fmt.Errorf("invalid JSON at byte %d, in line %d: %w, near `%s`", syntax.ByteOffset, line, syntax.Err, near)
	}
	return fmt.Errorf("byte %d: %w", d.InputOffset(), err)
}

// textAt gives the number of the line that holds an offset, and that line's text around it.
func (f *file) textAt(ctx context.Context, offset int64) (line int, near string) {
	const reach = 48
	in, err := f.openText(ctx)
	if err != nil {
		return 0, ""
	}
	defer in.Close()
	var before lineCounter
	skipped, _ := io.CopyN(&before, in, max(offset-reach, 0)) // A short read only shortens the text.
	text, _ := io.ReadAll(io.LimitReader(in, 2*reach))
	at := min(int(offset-skipped), len(text))
	after, _, _ := bytes.Cut(text[at:], []byte("\n"))
	from := bytes.LastIndexByte(text[:at], '\n') + 1
	return 1 + int(before) + bytes.Count(text[:at], []byte("\n")), plain.Line(strings.TrimSpace(string(text[from:at]) + string(after)))
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// members calls visit, which must consume the value, for each member of an
// object. Any other value is skipped.
func (d *document) members(visit func(name string) error) error {
	return d.inside('{', '}', func() error {
		name, err := d.ReadToken()
		if err != nil {
			return err
		}
		return visit(name.String())
	})
}

// elements is members for an array.
func (d *document) elements(visit func() error) error { return d.inside('[', ']', visit) }

func (d *document) inside(opening, closing jsontext.Kind, visit func() error) error {
	if d.PeekKind() != opening {
		return d.SkipValue()
	}
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != closing {
		err = visit()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// end checks that nothing follows the document, and reads a gzip stream's checksum.
func (d *document) end() error {
	switch _, err := d.ReadToken(); {
	case err == nil:
		return errors.New("a second JSON document follows the first: give each as its own file")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// decode reads the next value whole, so that the limit on its size applies.
func decode[T any](d *document, into *T) error {
	value, err := d.ReadValue()
	if err != nil || string(value) == "{}" { // A small gzip file holds millions of these.
		return err
	}
	return json.Unmarshal(value, into, lenient)
}

// each decodes the elements of an array in turn.
func each[T any](d *document, visit func(*T) error) error {
	var element, zero T
	return d.elements(func() error {
		element = zero
		if err := decode(d, &element); err != nil {
			return err
		}
		return visit(&element)
	})
}

var errIdentified = &unknownError{reason: "the format is known, and the walk can stop"}

func (f *file) identifyJSON(ctx context.Context, head []byte) error {
	reason := unknown("JSON without traceEvents, rocprofiler-sdk-tool or rocprofiler-sdk-json-tool")
	member := func(d *document, name string) error {
		switch name {
		case "traceEvents", "ph":
			f.format, f.read = &chromeJSON, readChrome
			if rpdRows.Match(head) {
				f.format, f.read = &rpdJSON, readRPDJSON
			}
		case "frame":
			return errProton
		case rocprofv3Root:
			f.format, f.read = &rocprofv3JSON, readSDK
		case testToolRoot:
			f.format, f.read = &testToolJSON, readSDK
		case "runs":
			reason = unknown("this is a gpuspin result")
			fallthrough
		default:
			return d.SkipValue()
		}
		return errIdentified
	}
	err := f.walkJSON(ctx, func(d *document) error {
		visit := func(name string) error { return member(d, name) }
		if d.PeekKind() == '[' {
			// A Chrome trace may be a bare array of events.
			return d.elements(func() error { return d.members(visit) })
		}
		return d.members(visit)
	})
	switch {
	case f.format != nil:
		return nil
	case err == nil:
		return reason
	case f.named || ctx.Err() != nil || errors.Is(err, errProton):
		return err
	}
	// In a folder, this may as well be a log that starts with a bracket.
	return unknown("%v", err)
}

// UnmarshalJSONFrom takes a number, a number in a string, or a label such as
// "stream 7". Anything else is unknown.
func (n *number) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	value, err := d.ReadValue()
	if whole, ok := digits(value); ok {
		*n = known(whole)
	} else if kind := value.Kind(); kind == '0' || kind == '"' {
		text := unquoted(value)
		if whole, err := strconv.ParseUint(text, 0, 64); err == nil && len(text) > 1 && text[1] == 'x' {
			*n = known(int64(whole))
		} else if whole, _, err := decimal(text, 0); err == nil {
			*n = known(whole)
		} else {
			*n = label(text)
		}
	}
	return err
}

// microseconds is a JSON time, held in nanoseconds.
type microseconds struct{ ns number }

func (m *microseconds) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	value, err := d.ReadValue()
	ns, _, notNumber := decimal(unquoted(value), 3)
	m.ns = number{ns, notNumber == nil}
	return err
}

// A word is a JSON string that some tools write as another type.
type word string

func (w *word) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	value, err := d.ReadValue()
	*w = word(unquoted(value))
	return err
}

func unquoted(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	text, _ := jsontext.AppendUnquote(nil, value) // Invalid UTF-8 is replaced, and the rest is kept.
	return string(text)
}
