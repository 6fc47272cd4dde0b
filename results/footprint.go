package results

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxFootprintBytes bounds a result in memory. Its file's size does not: three
// bytes of text can stand for a struct of hundreds.
const maxFootprintBytes = 128 << 20

// maxGrowth is more than the bytes of memory that one byte of text can stand for,
// so that a small file needs no check.
const maxGrowth = 512

var errFootprint = fmt.Errorf("its contents are past the limit of %d MiB of memory for a result", maxFootprintBytes>>20)

// checkFootprint refuses text that would decode to more than the limit. Any
// other fault in it is the decoder's to report.
func checkFootprint(data []byte) error {
	f := footprint{tokens: newTokens(data), fields: map[reflect.Type]map[string]reflect.Type{}}
	f.value(reflect.TypeFor[Result]())
	if f.bytes > maxFootprintBytes {
		return errFootprint
	}
	return nil
}

// newTokens reads data in place, and takes all that encoding/json takes.
func newTokens(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// A footprint walks JSON beside the type that it would fill, and adds up the allocations.
type footprint struct {
	tokens *jsontext.Decoder
	fields map[reflect.Type]map[string]reflect.Type
	bytes  int
	err    error
}

// ignored stands for the type of a field that no struct has.
var ignored = reflect.TypeFor[bool]()

func (f *footprint) value(t reflect.Type) {
	switch kind := f.tokens.PeekKind(); {
	case t.Kind() == reflect.Pointer && kind != 'n':
		f.bytes += int(t.Elem().Size())
		f.value(t.Elem())
	case t.Kind() == reflect.Slice && kind == '[':
		f.each(']', func() {
			f.bytes += int(t.Elem().Size())
			f.value(t.Elem())
		})
	case t.Kind() == reflect.Map && kind == '{':
		f.each('}', func() {
			f.bytes += int(t.Key().Size() + t.Elem().Size())
			f.value(t.Key())
			f.value(t.Elem())
		})
	case t.Kind() == reflect.Struct && kind == '{':
		f.each('}', func() { f.value(f.nextField(t)) })
	default:
		var text []byte
		text, f.err = f.tokens.ReadValue()
		if t.Kind() != reflect.String && t.Kind() != reflect.Interface {
			return
		}
		f.bytes += len(text)
		if !utf8.Valid(text) {
			f.bytes += 2 * len(text) // A bad byte becomes three.
		}
	}
}

// each reads an array or an object, up to its end, an error or the limit.
func (f *footprint) each(end jsontext.Kind, read func()) {
	_, f.err = f.tokens.ReadToken()
	for f.err == nil && f.bytes <= maxFootprintBytes && f.tokens.PeekKind() != end {
		read()
	}
	if f.err == nil {
		_, f.err = f.tokens.ReadToken()
	}
}

// nextField reads a name, and finds it as encoding/json does: in any case.
func (f *footprint) nextField(t reflect.Type) reflect.Type {
	fields := f.fields[t]
	if fields == nil {
		fields = map[string]reflect.Type{}
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields[strings.ToUpper(cmp.Or(name, field.Name))] = field.Type
		}
		f.fields[t] = fields
	}
	name, err := f.tokens.ReadToken()
	if err != nil {
		return ignored
	}
	// Lower case comes first for the Kelvin sign, which matches k.
	return cmp.Or(fields[strings.ToUpper(strings.ToLower(name.String()))], ignored)
}
