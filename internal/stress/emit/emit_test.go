package emit

import (
	"slices"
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

func TestRepeatsShareARowOfWaits(t *testing.T) {
	_, plan, err := model.Parse("load k kernel\nstream a\nstream b\nrepeat 50\nrepeat 4\nlaunch k a\nend\nsync a\nlaunch k b\nsync b\nend")
	if err != nil {
		t.Fatal(err)
	}
	rows, whole := waitsOf(plan)
	for _, want := range []waitRow{{runRange{9, 0, 1}, runRange{6, 3, 4}, 50}, {runRange{6, 4, 4}, runRange{9, 0, 1}, 49}} {
		if !whole || !slices.ContainsFunc(rows, func(row *waitRow) bool { return *row == want }) {
			t.Errorf("there is no row %v", want)
		}
	}
}

func TestTableOfWaitsSaysThatItIsCut(t *testing.T) {
	got, err := source(t, Dialects[0], "load k kernel\n"+strings.Repeat("launch k default\n", mostWaitRows+2), "")
	if err != nil || !strings.Contains(got, "more waits than are listed") {
		t.Errorf("it does not: %v", err)
	}
}
