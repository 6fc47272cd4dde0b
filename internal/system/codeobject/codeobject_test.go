package codeobject

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"
)

func template(t *testing.T) Template {
	t.Helper()
	image, err := os.ReadFile("../../../hip/kernel/program.gfx950.co")
	if err != nil {
		t.Fatal(err)
	}
	return Template{Image: image, Kernel: "gpuspin_program", ArgBytes: 4096, Variable: "gpuspin_code"}
}

// test/hip loads variants on the real runtimes.
func TestVariant(t *testing.T) {
	name := strings.Repeat("n", 8192)
	image, err := template(t).Make(Variant{Kernel: name, ArgBytes: 72, Value: []byte("own value")})
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		t.Fatal(err)
	}
	for _, read := range []func() ([]elf.Symbol, error){file.Symbols, file.DynamicSymbols} {
		symbols, _ := read()
		for symbol, want := range map[string]string{name: "", name + ".kd": "\x00\x00\x00\x00\x00\x00\x00\x00\x48\x00\x00\x00", "gpuspin_code": "own value"} {
			i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == symbol })
			if i < 0 {
				t.Fatalf("there is no %.20s", symbol)
			}
			section := file.Sections[symbols[i].Section]
			if data, _ := section.Data(); !bytes.HasPrefix(data[symbols[i].Value-section.Addr:], []byte(want)) {
				t.Errorf("%.20s does not start with %q", symbol, want)
			}
		}
	}
	note, _ := file.Section(".note").Data()
	for _, want := range []string{".name\xda\x20\x00" + name, ".symbol\xda\x20\x03" + name + ".kd", ".size\xcd\x00\x48", ".kernarg_segment_size\xcd\x00\x48"} {
		if !bytes.Contains(note, []byte(want)) {
			t.Errorf("the metadata lacks %.30q", want)
		}
	}
}

func TestATemplateThatDoesNotFitIsRefused(t *testing.T) {
	otherSize, otherVariable := template(t), template(t)
	otherSize.ArgBytes, otherVariable.Variable = 2048, "absent"
	for want, wrong := range map[string]Template{"the metadata does not hold": otherSize, "there is no absent": otherVariable} {
		if _, err := wrong.Make(Variant{Kernel: "k"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
