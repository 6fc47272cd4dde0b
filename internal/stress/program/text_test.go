package program

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/gpuspin/gpuspin/test/programs"
)

const clean = `load k Kernel_1 args=72
stream s priority=low
thread t copies=2
  repeat 3
    launch k per-thread grid=2,3 spin=20us
    mark "Say \"go\", # twice"
  end
end
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM and CRLF":     "\ufeff" + with("\n", "\r\n"),
		"UTF-16":           utf16,
		"CR":               with("\n", "\r"),
		"no last line end": strings.TrimSpace(clean),
		"tabs":             with("  ", "\t", " k ", "\tk\t"),
		"no-break spaces":  with("  ", "\u00a0\u00a0", " k ", "\u00a0k\u00a0", "\n", " \u00a0\n"),
		"blank lines":      "\n \n" + with("\n", "\n\t\n"),
		"comments":         "# A title\n" + with("\n", " # a \"note\n"),
		"letter case":      with("load k", "LOAD K", "priority=low", "Priority=LOW", "per-thread", "Per-Thread", "20us", "20US", "end", "End"),
		"spaced options":   with("grid=2,3", "grid = 2, 3"),
		"spelt defaults":   with("grid=2,3", "block=32 grid=2,3,1 shared=0", "20us", "0.02ms"),
	} {
		read, readErr := ReadText(programs.Save(t, text))
		if p, err := Parse(read); readErr != nil || err != nil || p.String() != clean {
			t.Errorf("%s: %v, %v:\n%s", name, readErr, err, p)
		}
	}
}

func TestMalformedLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "line 1: the program has no operation",
		"\n\nsnyc s":                `line 3: there is no operation "snyc": did you mean sync?`,
		"launch k":                  "line 1: STREAM is missing: write `launch KERNEL STREAM [grid=X,Y,Z]",
		"launch k grid=2":           "line 1: STREAM is missing",
		"mark \u00a0":               "line 1: TEXT is missing",
		"mark \v":                   "line 1: TEXT is missing",
		"repeat 1\u00a00\nend":      `line 1: "0" does not belong here`,
		"sync s extra":              `line 1: "extra" does not belong here`,
		"launch k s grid":           `line 1: "grid" does not belong here`,
		"stream s blocking=no":      `line 1: "blocking=no" does not belong here`,
		"launch k s grid=2 GRID=3":  "line 1: GRID is given twice",
		"launch k s grid=0":         `line 1: grid: "0" is not a whole number from 1 to`,
		"launch k s grid=1,1,1,1":   "line 1: grid: there are at most three axes",
		"launch k s block=64,32":    "line 1: block: 64,32 is 2048 in all, and the limit is 1024",
		"launch k s shared=32769":   `line 1: shared: "32769" is not a whole number from 0 to 32768`,
		"launch k s spin=20":        "line 1: spin: 20 is not whole microseconds",
		"launch k s spin=101ms":     "line 1: spin: 101ms is not whole microseconds up to 100ms",
		"load k kernel args=32":     "line 1: args: 32 is neither 0 nor a multiple of 8 from 64 up",
		"load k kernel args=4104":   `line 1: args: "4104" is not a whole number from 0 to 4096`,
		"load k 1st":                `line 1: SYMBOL: "1st" is not a C name`,
		"load k gpuspin_args":       `line 1: SYMBOL: "gpuspin_args" is not a C name`,
		"stream 1s":                 `line 1: STREAM: "1s" is not a name`,
		"stream s priority=top":     "line 1: priority: top is not high, normal or low",
		"empty n g after=a,A":       "line 1: after: a is named twice",
		"empty n g after=a,":        `line 1: after: "" is not a name`,
		`mark "open`:                "line 1: a quote is not closed",
		`mark "a\q"`:                `line 1: TEXT: only \" and \\ may be escaped`,
		"mark café":                 "line 1: TEXT: a marker's text is 1 to 200 printable ASCII characters",
		"pop\nend":                  "line 2: `end` stands alone",
		"repeat 2\nend repeat":      "line 2: `end` stands alone",
		"pop\nthread t\npop":        "line 2: this thread has no `end`",
		"repeat 100001\nend":        `line 1: TIMES: "100001" is not a whole number from 1 to 100000`,
		"thread t copies=65\nend\n": `line 1: copies: "65" is not a whole number from 1 to 64`,
	} {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLimitsOfTheText(t *testing.T) {
	for _, c := range []struct {
		most int
		text func(n int) string
		want string
	}{
		{MaxBytes, func(n int) string { return "pop\n" + strings.Repeat("\n", n-4) }, "past the limit of 1 MiB"},
		{MaxOperations, func(n int) string { return strings.Repeat("pop\n", n) }, "line 10001: the program is past the limit of 10000 operations"},
		{MaxDepth, func(n int) string { return strings.Repeat("repeat 2\n", n) + strings.Repeat("end\n", n) }, "line 9: blocks are nested past the limit of 8"},
		{MaxSymbol, func(n int) string { return "load k " + strings.Repeat("k", n) }, "at most 8192 characters"},
		{MaxText, func(n int) string { return "mark " + strings.Repeat("k", n) }, "1 to 200 printable"},
	} {
		if _, err := Parse(c.text(c.most)); err != nil {
			t.Errorf("at the limit of %d: %v", c.most, err)
		}
		if _, err := Parse(c.text(c.most + 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	every, err := ReadText("../model/testdata/every.txt")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(every)
	for line := range strings.Lines(every) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			if atLine, ok := errors.AsType[*Error](err); !ok || atLine.Line < 1 {
				t.Fatalf("%v has no line", err)
			}
			return
		}
		again, err := Parse(p.String())
		if diff := cmp.Diff(p.Renumbered(), again); err != nil || diff != "" {
			t.Fatalf("it reads back differently: %v\n%s", err, diff)
		}
	})
}
