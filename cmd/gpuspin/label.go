package main

import (
	"context"
	"regexp"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

// labelFlags is the stage that marks a result with what gpuspin cannot find out.
type labelFlags struct {
	Label []string `placeholder:"KEY=VALUE" help:"Put this in the result and on its spans, such as commit=1a2b3c. May be repeated."`
}

// A key must suit a CSV header and a span's attribute.
var labelKey = regexp.MustCompile(`^[A-Za-z_][\w./-]{0,63}$`)

const maxLabelValue = 1024

func (f *labelFlags) before(_ context.Context, m *measurement) error {
	labels := map[string]string{}
	for _, text := range f.Label {
		key, value, found := strings.Cut(text, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		earlier, twice := labels[key]
		switch {
		case !found:
			return exit.Usage.Errorf(`--label %.64q: write KEY=VALUE, and \, for a comma in the value`, text)
		case !labelKey.MatchString(key):
			return exit.Usage.Errorf("--label %.64q: a key starts with a letter, and has up to 64 letters, digits and . _ - /", text)
		case len(value) > maxLabelValue:
			return exit.Usage.Errorf("--label %s: the value is longer than the limit of %d bytes", key, maxLabelValue)
		case twice && earlier != value:
			return exit.Usage.Errorf("--label %s is both %.64q and %.64q", key, earlier, value)
		case value == "":
			m.term.notice("warning: --label " + key + " has no value")
		}
		labels[key] = value
	}
	m.options.Labels = labels
	return nil
}

func (*labelFlags) after(context.Context, *measurement) error { return nil }
