// Package atomicfile replaces files in one step, so that a crash or a full
// disk never leaves half a file or damages an earlier one.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Write replaces path with what fill writes. A device or pipe, such as
// /dev/stdout, is written in place, and a symbolic link is followed.
func Write(path string, fill func(io.Writer) error) error {
	return explain(path, write(path, fill))
}

// Check reports whether Write could make path, and changes nothing.
func Check(path string) error {
	return explain(path, check(path))
}

func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, cause(err))
}

func check(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
		return unix.EISDIR
	}
	if err := unix.Access(path, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if InPlace(path) {
		return nil
	}
	draft, err := newDraft(path)
	if err == nil {
		draft.discard()
	}
	return err
}

func write(path string, fill func(io.Writer) error) error {
	if InPlace(path) {
		return writeInPlace(path, fill)
	}
	draft, err := newDraft(path)
	if err != nil {
		return err
	}
	defer draft.discard()
	if err := buffered(draft.file, fill); err != nil {
		return err
	}
	return draft.publish()
}

// InPlace reports whether Write writes path in place, where a rename would be wrong. /dev/stdout may lead to a
// regular file, which the shell holds open.
func InPlace(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/"))
}

func buffered(file io.Writer, fill func(io.Writer) error) error {
	out := bufio.NewWriterSize(file, 64<<10)
	if err := fill(out); err != nil {
		return err
	}
	return out.Flush()
}

// cause drops the draft's name from an error, since the user never chose it.
func cause(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one is the caller's, with its own context
		return pathErr.Err
	}
	return err
}

// A draft has no name until it is whole, where the file system allows that, so
// not even SIGKILL leaves it behind.
type draft struct {
	file         *os.File
	target, name string
	unnamed      bool
}

func newDraft(path string) (*draft, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	dir := filepath.Dir(path)
	d := &draft{target: path, name: filepath.Join(dir, ".gpuspin-"+rand.Text()[:10]+".tmp")}
	_, err := os.Stat("/proc/self/fd")
	if err == nil {
		d.file, err = os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o666)
	}
	d.unnamed = err == nil
	if !d.unnamed {
		d.file, err = os.OpenFile(d.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	return d, err
}

func (d *draft) publish() error {
	if earlier, err := os.Stat(d.target); err == nil {
		_ = d.file.Chmod(earlier.Mode().Perm()) // Some file systems have no modes.
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	if d.unnamed {
		self := "/proc/self/fd/" + strconv.Itoa(int(d.file.Fd()))
		if err := unix.Linkat(unix.AT_FDCWD, self, unix.AT_FDCWD, d.name, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
	}
	return unix.Rename(d.name, d.target)
}

func (d *draft) discard() {
	_ = d.file.Close()
	_ = os.Remove(d.name)
}
