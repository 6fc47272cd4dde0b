package results

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	streaming "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	classic "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
)

const maxResultBytes = 256 << 20

// Read opens a result file of this or any earlier format version.
func Read(path string) (*Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	result, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result.withRecordPaths(func(records string) string {
		if filepath.IsAbs(records) {
			return records
		}
		return filepath.Join(filepath.Dir(path), records)
	}), nil
}

func decode(r io.Reader) (*Result, error) {
	data, err := readText(r)
	if err == nil && len(data) > maxFootprintBytes/maxGrowth {
		err = checkFootprint(data)
	}
	if err != nil {
		return nil, err
	}
	result := new(Result)
	damage := classic.Unmarshal(data, result)
	if damage == nil && result.Version >= 1 && result.Version <= Version && result.Status != "" {
		damage = result.checkCounts()
		if damage == nil {
			return result, nil
		}
	}
	return nil, explain(data, damage)
}

// explain says why data is no result. damage is what decoding it whole found.
func explain(data []byte, damage error) error {
	// The version comes first, since a later one may change any other field.
	var head struct {
		Version int    `json:"version"`
		Status  Status `json:"status"`
	}
	err := json.Unmarshal(data, &head)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return errors.New("the file is empty")
	case err != nil && errors.Is(newTokens(data).SkipValue(), io.ErrUnexpectedEOF):
		return fmt.Errorf("the result is cut off after %d bytes", len(data))
	case head.Version > Version:
		return fmt.Errorf("the result has format version %d, and this gpuspin reads up to %d: upgrade gpuspin", head.Version, Version)
	case err != nil:
		return fmt.Errorf("not a gpuspin result: %w", err)
	case head.Version < 1 || head.Status == "":
		return errors.New("not a gpuspin result: it has no version and status")
	}
	return fmt.Errorf("damaged result: %w", damage)
}

func readText(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxResultBytes+1))
	if len(data) > maxResultBytes {
		err = fmt.Errorf("larger than the limit of %d MiB for a result", maxResultBytes>>20)
	}
	return data, err
}

// Write replaces the file at path in one step, so that a reader never finds
// half a result.
func (r *Result) Write(path string) error {
	return atomicfile.Write(path, r.withRecordPaths(func(records string) string {
		return relative(filepath.Dir(path), records)
	}).Encode)
}

// Encode writes the result as indented JSON, with record paths as they stand.
func (r *Result) Encode(w io.Writer) error {
	// encoding/json would hold the whole text, several times over.
	out := bufio.NewWriterSize(w, 64<<10)
	err := streaming.MarshalWrite(out, r, classic.DefaultOptionsV1(), jsontext.WithIndent("  "), jsontext.EscapeForHTML(false))
	if err == nil {
		_ = out.WriteByte('\n') // Flush reports it.
	}
	// The writer's error comes bare, without the encoder's words around it.
	return cmp.Or(out.Flush(), err)
}

func (r *Result) withRecordPaths(convert func(string) string) *Result {
	out := *r
	out.Runs = slices.Clone(r.Runs)
	if r.Records != nil {
		out.Records = new(convert(*r.Records))
	}
	for i, run := range r.Runs {
		if run.Records != nil {
			out.Runs[i].Records = new(convert(*run.Records))
		}
	}
	return &out
}

func relative(dir, path string) string {
	absDir, dirErr := filepath.Abs(dir)
	absPath, pathErr := filepath.Abs(path)
	rel, err := filepath.Rel(absDir, absPath)
	if errors.Join(dirErr, pathErr, err) != nil {
		return path
	}
	return rel
}
