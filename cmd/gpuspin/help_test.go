package main

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

func printed(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if err := execute(t.Context(), &console{stdout: &out, stderr: io.Discard}, args); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return out.String()
}

func testParser(t *testing.T) *kong.Kong {
	t.Helper()
	parser, err := newParser(t.Context(), &console{stdout: io.Discard, stderr: io.Discard}, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	return parser
}

func TestHelpAndVersionAreCommandsToo(t *testing.T) {
	for command, flag := range map[string]string{"help": "--help", "help verify": "verify --help", "version": "--version"} {
		if got, want := printed(t, strings.Fields(command)...), printed(t, strings.Fields(flag)...); got != want || got == "" {
			t.Errorf("%s printed\n%s\nand %s printed\n%s", command, got, flag, want)
		}
	}
}

func TestEachHelpOpensWithExamplesAndHasShortGroups(t *testing.T) {
	flagLine := regexp.MustCompile(`(?m)^  (-\w, |    )?--\w`)
	for _, command := range testParser(t).Model.Leaves(true) {
		page := printed(t, "help", command.Name)
		if at := strings.Index(page, "Examples:"); at < 0 || at > strings.Index(page, "Flags:") || command.Group == nil {
			t.Errorf("%s needs examples before its flags, and a group:\n%s", command.Name, page)
		}
		for group := range strings.SplitSeq(page, "\n\n") {
			if len(flagLine.FindAllString(group, -1)) > 15 {
				t.Errorf("%s has a group of over 15 flags:\n%s", command.Name, group)
			}
		}
	}
}

func TestExamplesParse(t *testing.T) {
	word := regexp.MustCompile(`'[^']*'|\S+`)
	for _, lines := range examples {
		for _, line := range lines {
			_, own, _ := strings.Cut(line, "gpuspin ")
			own, _, _ = strings.Cut(own, " | ")
			args := word.FindAllString(own, -1)
			for i := range args {
				args[i] = strings.Trim(args[i], "'")
			}
			if _, err := testParser(t).Parse(args); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestPeakStatesItsOwnDefaults(t *testing.T) {
	page := strings.Join(strings.Fields(printed(t, "help", "peak")), " ")
	for _, want := range []string{"20us (default 0).", "spread (default 5)."} {
		if !strings.Contains(page, want) || strings.Contains(page, "40000") {
			t.Errorf("want %q and no 40000 in %s", want, page)
		}
	}
}

func TestUsageErrorsNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"run -Z":                             "unknown flag -Z: gpuspin help run lists the flags",
		"run --thraeds 2":                    `did you mean "--threads"?`,
		"help verfy":                         "did you mean verify?",
		"peak --backend cpu --partitions 2":  "no multiprocessors to split",
		"peak --backend cpu --overlap":       "one at a time",
		"peak --backend cpu --early-release": "sm_90",
	} {
		err := execute(t.Context(), &console{stdout: io.Discard, stderr: io.Discard}, strings.Fields(line))
		if exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
