package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
)

const (
	maxVerdictBytes = 16 << 20
	// A few bytes of JSON can stand for a large struct, so size alone is no limit.
	maxVerdictObjects = 200_000
	maxVerdictValues  = 1_000_000
	maxMetrics        = 256
)

// Read opens files and folders of saved results, comparisons and verdicts. It
// merges the files of a job's ranks, and warns of the copies that it leaves out.
func Read(paths ...string) (subjects []Subject, warnings []string, err error) {
	paths, err = resultset.Expand(paths...)
	if err != nil {
		return nil, nil, err
	}
	var files []resultset.File
	for _, path := range paths {
		result, resultErr := results.Read(path)
		if resultErr == nil {
			files = append(files, resultset.File{Path: path, Result: result})
			continue
		}
		subject, err := readVerdict(path)
		switch {
		case errors.Is(err, errNoVerdict):
			return nil, nil, resultErr
		case err != nil:
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		subjects = append(subjects, subject)
	}
	files, warnings = resultset.WithoutCopies(files)
	files, err = resultset.MergeRanks(files)
	for _, file := range files {
		subjects = append(subjects, resultSubject{file.Result, source{file.Path}})
	}
	return subjects, warnings, err
}

var errNoVerdict = errors.New("no verdict")

func readVerdict(path string) (Subject, error) {
	// A pipe was used up by the attempt to read it as a result.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errNoVerdict
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errNoVerdict
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxVerdictBytes+1))
	if err != nil {
		return nil, err
	}
	return decodeVerdict(data, source{path})
}

func decodeVerdict(data []byte, from source) (Subject, error) {
	count := func(token string) int { return bytes.Count(data, []byte(token)) }
	if len(data) > maxVerdictBytes || count("{")+count("null") > maxVerdictObjects || count(",") > maxVerdictValues {
		if !bytes.Contains(data[:min(len(data), 256)], []byte(`"verdict"`)) {
			return nil, errNoVerdict
		}
		return nil, fmt.Errorf("past the limit of %d MiB, %d objects or %d values for a verdict", maxVerdictBytes>>20, maxVerdictObjects, maxVerdictValues)
	}
	var head struct {
		Version                    int
		Verdict                    string
		Changes, Workloads, Checks json.RawMessage
	}
	// A later version is refused by the reader of results, in the same words.
	if json.Unmarshal(data, &head) != nil || head.Verdict == "" || head.Version > results.Version {
		return nil, errNoVerdict
	}
	var (
		subject Subject
		err     error
	)
	switch {
	case head.Changes != nil:
		s := comparisonSubject{new(compare.Comparison), from}
		subject, err = s, json.Unmarshal(data, s.Comparison)
		if len(s.metricNames()) > maxMetrics {
			return nil, fmt.Errorf("past the limit of %d metrics for a comparison", maxMetrics)
		}
		for _, change := range s.Changes {
			// The workload decides the unit.
			if _, known := views[change.Workload]; err == nil && !known {
				err = fmt.Errorf("unknown workload %.64q", change.Workload)
			}
		}
	case head.Workloads != nil:
		s := validationSubject{new(validate.Report), from}
		subject, err = s, json.Unmarshal(data, s.Report)
		if slices.Contains(s.Workloads, nil) || s.Limit != nil && s.Limit.Broke != nil && s.Limit.By == nil {
			err = errors.New("a part of it is null")
		}
	case head.Checks != nil:
		s := verdictSubject{new(verify.Verdict), from}
		subject, err = s, json.Unmarshal(data, s.Verdict)
	default:
		return nil, errNoVerdict
	}
	if err != nil {
		return nil, fmt.Errorf("damaged verdict: %w", err)
	}
	return subject, nil
}
