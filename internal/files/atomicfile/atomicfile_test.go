package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func text(s string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, writeErr := io.WriteString(w, s)
		return errors.Join(err, writeErr)
	}
}

func TestOnlyAWholeFileReplacesAnEarlierOne(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink("file", link), Check(link)); err != nil {
		t.Fatal(err)
	}
	expect := func(want string) {
		t.Helper()
		got, _ := os.ReadFile(path)
		entries, _ := os.ReadDir(dir)
		if info, _ := os.Stat(path); string(got) != want || len(entries) != 2 || info.Mode().Perm() != 0o600 {
			t.Errorf("%.20q with mode %v among %v, want %q", got, info.Mode(), entries, want)
		}
	}
	if err := Write(link, text(strings.Repeat("x", 1<<20), io.ErrShortWrite)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("error %v", err)
	}
	expect("old")
	if err := Write(link, text("new", nil)); err != nil {
		t.Error(err)
	}
	expect("new")
}

func TestErrorsNameThePathAndTheCause(t *testing.T) {
	dir := t.TempDir()
	for want, err := range map[string]error{
		"cannot write " + dir + ": is a directory":                Check(dir),
		"cannot write " + dir + "/a/b: no such file or directory": Check(dir + "/a/b"),
		"cannot write /dev/full: no space left on device":         Write("/dev/full", text("x", nil)),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}
