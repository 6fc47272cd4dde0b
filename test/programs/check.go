package programs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// WantText fails the test for each part that text lacks.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// ReadFile returns the text of the file at the joined path, or ends the test.
func ReadFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Save writes a stress program to a file of its own, and returns the path.
func Save(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program.txt")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}
