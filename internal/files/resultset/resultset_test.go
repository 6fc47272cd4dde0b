package resultset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/sample"
)

func TestReadEntersSubfoldersAndHidesNothing(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	sample.Save(t, dir, "rack1/node0/r.JSON", sample.Host(0, 0, 1))
	sample.Save(t, dir, ".trash/r.json", sample.Host(1, 0, 1))
	sample.Save(t, elsewhere, "r.json", sample.Host(2, 0, 1))
	for i := range 4 {
		sample.Save(t, dir, fmt.Sprintf("job%d/rank%d.json", i/2, i%2), sample.Rank(i%2, 2, 1))
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(os.WriteFile(in("a.json"), nil, 0o600), os.Symlink(elsewhere, in("rack2")), os.Symlink(dir, in("rack1/loop"))); err != nil {
		t.Fatal(err)
	}
	set, err := Read(dir)
	var got []string
	for _, file := range set.Files {
		got = append(got, strings.TrimPrefix(file.Path, dir)+" "+string(file.Status))
	}
	want := []string{"/job0/rank0.json and 1 more ok", "/job1/rank0.json and 1 more ok", "/rack1/node0/r.JSON ok", "/rack2/r.json ok"}
	if err != nil || !slices.Equal(got, want) || len(set.Unreadable) != 1 || set.Unreadable[0].Path != in("a.json") {
		t.Errorf("got %q, %v, %v", got, set.Unreadable, err)
	}
}
