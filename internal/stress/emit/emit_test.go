package emit

import (
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/stress/model"
)

func source(t *testing.T, d *Dialect, text, title string) (string, error) {
	t.Helper()
	p, plan, err := model.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return d.Source(p, plan, title)
}

// C++ joins a line that ends in a backslash to the next, so such a comment would hide a call.
func TestNoCommentEndsInABackslash(t *testing.T) {
	var text string
	for length := 85; length < 100; length++ {
		text += `mark "` + strings.Repeat("x", length) + `\\ \\ and more"` + "\n"
	}
	got, err := source(t, Dialects[0], text, "a title \\ \nof two lines\\")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(got) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "//") && strings.HasSuffix(line, `\`) {
			t.Error(line)
		}
	}
}

func TestFeatureThatADialectLacks(t *testing.T) {
	if _, err := source(t, DialectOf("hip"), "graph g\nif i g 1", ""); err == nil || !strings.Contains(err.Error(), "graph-conditional, which hip does not have") {
		t.Error(err)
	}
}
