package profile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errEmpty   = errors.New("the file is empty")
	errScratch = errors.New("cannot make a temporary copy")
)

// An unknownError says why a file is in no format that is read here.
type unknownError struct {
	reason string
	// A companion is written beside a trace, and an exportable one can be turned into a trace.
	companion, exportable bool
}

func (e *unknownError) Error() string { return e.reason }

func unknown(format string, args ...any) *unknownError {
	return &unknownError{reason: "not a known trace format: " + fmt.Sprintf(format, args...)}
}

// A file is a trace whose format is known.
type file struct {
	// name is the user's. path differs from it where the file had to be copied.
	name, path string
	// named is false for a file that was found in a folder.
	named  bool
	format *format
	read   func(*reader) error
	group  int
	// counted is true where the files beside it show that counters were collected.
	counted bool
}

// identify tells the format from the content.
func (f *file) identify(ctx context.Context) error {
	// A pipe can be read only once.
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		if err := f.unpack(ctx); err != nil {
			return err
		}
	}
	head, err := f.head(ctx)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(head, []byte(sqliteMagic)) {
		return f.identifyDatabase(ctx)
	}
	if err := foreign(f.name, head); err != nil {
		return err
	}
	var notJSON error
	if text := bytes.TrimSpace(head); len(text) == 0 && len(head) < headBytes {
		return errEmpty
	} else if len(text) == 0 || text[0] == '{' || text[0] == '[' {
		notJSON = f.identifyJSON(ctx, head)
		if notJSON == nil {
			return nil
		}
	}
	// A program's output above a CSV header may look like JSON.
	err = f.identifyCSV(ctx)
	if err != nil && notJSON != nil {
		return notJSON
	}
	return err
}

const headBytes = 4096

func (f *file) head(ctx context.Context) ([]byte, error) {
	in, err := f.openText(ctx)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, headBytes))
}

// content is a file's bytes, unpacked if they are gzipped.
type content struct {
	ctx    context.Context
	file   *os.File
	from   io.Reader
	packed *countingReader
	size   int64
}

type countingReader struct {
	io.Reader
	bytes int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

func (f *file) open(ctx context.Context) (*content, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(file)
	c := &content{ctx: ctx, file: file, from: buffered}
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		c.packed = &countingReader{Reader: buffered}
		c.from, err = gzip.NewReader(c.packed)
		if err != nil {
			file.Close()
			return nil, c.gzipError(err)
		}
	}
	return c, nil
}

func (c *content) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.from.Read(p)
	c.size += int64(n)
	switch {
	case c.packed == nil || err == io.EOF: //nolint:errorlint // io.Reader returns EOF itself
	case err != nil:
		err = c.gzipError(err)
	case c.size > max(freeUnpackedBytes, c.packed.bytes*maxUnpackRatio):
		return 0, fmt.Errorf("it unpacks past the limit of %d times its size: if it is a trace, gunzip it first", maxUnpackRatio)
	}
	return n, err
}

func (c *content) gzipError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the gzip stream is cut off at byte %d", c.packed.bytes)
	}
	return fmt.Errorf("the gzip stream is damaged before byte %d: %w", c.packed.bytes, err)
}

// text is content as UTF-8.
type text struct {
	io.Reader
	file *os.File
}

func (t text) Close() { t.file.Close() }

func (f *file) openText(ctx context.Context) (text, error) {
	c, err := f.open(ctx)
	if err != nil {
		return text{}, err
	}
	return text{transform.NewReader(bufio.NewReaderSize(c, 128<<10), unicode.BOMOverride(transform.Nop)), c.file}, nil
}

// unpack makes path a plain file that can be read at any offset.
func (f *file) unpack(ctx context.Context) error {
	c, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer c.file.Close()
	if info, err := c.file.Stat(); err == nil && info.Mode().IsRegular() && c.packed == nil {
		return nil
	}
	// An endless stream that is no trace, such as /dev/zero, is refused before it fills the disk.
	from := bufio.NewReader(c)
	raw, err := from.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if head, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw); !bytes.HasPrefix(raw, []byte(sqliteMagic)) {
		if err := foreign(f.name, head); err != nil {
			return err
		}
	}
	scratch, err := os.CreateTemp("", "gpuspin-trace-")
	if err != nil {
		return fmt.Errorf("%w: %w", errScratch, err)
	}
	defer scratch.Close()
	f.removeCopy()
	f.path = scratch.Name()
	copied, err := io.Copy(scratch, io.LimitReader(from, maxCopyBytes+1))
	if copied > maxCopyBytes {
		return fmt.Errorf("%w: save it as a plain file first", pastLimit(maxCopyBytes>>30, "GiB for a pipe or a gzipped database"))
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok && pathErr.Path == f.path {
		return fmt.Errorf("%w: %w", errScratch, err)
	}
	return err
}

func (f *file) removeCopy() {
	if f.path != f.name {
		_ = os.Remove(f.path) // Nothing more can be done for a copy that will not go.
		f.path = f.name
	}
}
