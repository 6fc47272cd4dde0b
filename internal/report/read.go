package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/results"
)

const (
	maxVerdictBytes = 16 << 20
	// A few bytes of JSON can stand for a large struct, so size alone is no limit.
	maxVerdictObjects = 200_000
	maxVerdictValues  = 1_000_000
	maxMetrics        = 256
)

// Saved is what some files and folders hold.
type Saved struct {
	Subjects []Subject
	// Set has the results among them, and the files that are of no known kind.
	resultset.Set
}

// Read opens files and folders of saved results, comparisons and verdicts. A file
// that cannot be read becomes a subject that says so, unless it was all that was named.
func Read(paths ...string) (saved Saved, err error) {
	saved.Set, err = resultset.Read(paths...)
	if err != nil {
		return saved, err
	}
	others := saved.Unreadable
	saved.Unreadable = nil
	for _, file := range others {
		subject, err := readVerdict(file.Path)
		if err != nil {
			if !errors.Is(err, errNoVerdict) {
				file.Err = fmt.Errorf("%s: %w", file.Path, err)
			}
			subject, saved.Unreadable = unreadableSubject{file.Err, source{file.Path}}, append(saved.Unreadable, file)
		}
		saved.Subjects = append(saved.Subjects, subject)
	}
	if len(paths) == 1 && len(saved.Unreadable) == 1 && saved.Unreadable[0].Path == paths[0] {
		return saved, saved.Unreadable[0].Err
	}
	for _, file := range saved.Files {
		saved.Subjects = append(saved.Subjects, resultSubject{file.Result, source{file.Path}, len(file.Gates)})
	}
	return saved, nil
}

// unreadableSubject stands for a file that may have held a failure.
type unreadableSubject struct {
	err error
	source
}

const unreadable = "unreadable"

func (u unreadableSubject) reason() string { return strings.TrimPrefix(u.err.Error(), u.path+": ") }

func (u unreadableSubject) document() *document {
	return &document{tone: bad, verdict: unreadable, title: u.reason()}
}

func (u unreadableSubject) records() []record {
	var r record
	r.text("status", unreadable)
	r.text("error", u.err.Error())
	return []record{r}
}

func (u unreadableSubject) suites() []junit.Suite {
	return []junit.Suite{{Name: "gpuspin.report", Cases: []junit.Case{{Name: u.path, Outcome: junit.Failed, Message: unreadable + ": " + u.reason()}}}}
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
	// Results are tried here too, by the thousand, and this spares decoding them.
	if !bytes.Contains(data, []byte(`"verdict"`)) {
		return nil, errNoVerdict
	}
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
		for _, change := range slices.Concat(s.Changes, s.Hosts) {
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
