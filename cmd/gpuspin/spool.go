package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload"
)

// A spool is a temporary folder for records that only the trace needs. Under
// MPI, rank 0's also receives the records of the other ranks.
type spool struct {
	dir string
	// stays is true once the folder holds the only copy of something to keep.
	stays bool
}

const spoolName = "records"

func newSpool(output string) (*spool, error) {
	places := []string{os.TempDir(), filepath.Dir(output)}
	var system unix.Statfs_t
	if os.Getenv("TMPDIR") == "" && unix.Statfs(places[0], &system) == nil && system.Type == unix.TMPFS_MAGIC {
		// A spool there would take memory in step with the run's length.
		places = append([]string{"/var/tmp"}, places...)
	}
	var first error
	for _, place := range places {
		dir, err := os.MkdirTemp(place, "gpuspin-spool-")
		if err == nil {
			return &spool{dir: dir}, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, exit.Usage.Errorf("the trace needs a folder for its records: set TMPDIR, or give --records FILE: %w", first)
}

func (s *spool) path() string { return filepath.Join(s.dir, spoolName) }

// held returns the result's references to files in the spool.
func (s *spool) held(result *results.Result) (references []**string) {
	if s == nil || result == nil {
		return nil
	}
	for _, reference := range recordsReferences(result) {
		if filepath.Dir(**reference) == s.dir {
			references = append(references, reference)
		}
	}
	return references
}

// recordsReferences returns each field of a result that names a records file.
func recordsReferences(result *results.Result) (references []**string) {
	if result.Records != nil {
		references = append(references, &result.Records)
	}
	for i := range result.Runs {
		if result.Runs[i].Records != nil {
			references = append(references, &result.Runs[i].Records)
		}
	}
	return references
}

// remove deletes the spool, and the result's mentions of it.
func (s *spool) remove(result *results.Result) {
	if s == nil || s.stays {
		return
	}
	for _, reference := range s.held(result) {
		*reference = nil
	}
	_ = os.RemoveAll(s.dir)
}

// moveTo gives the spool's files names that start with base. One that cannot
// move, as onto a full disk, is kept where it is.
func (s *spool) moveTo(base string, result *results.Result) {
	moved := map[string]*string{}
	for _, reference := range s.held(result) {
		from := **reference
		if moved[from] == nil {
			to := base + strings.TrimPrefix(filepath.Base(from), spoolName)
			if err := moveFile(from, to); err != nil {
				to, s.stays = from, s.stays || !errors.Is(err, fs.ErrNotExist)
			}
			moved[from] = &to
		}
		*reference = moved[from]
	}
}

func moveFile(from, to string) error {
	if os.Rename(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return atomicfile.Write(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// keepResult saves a result and its spooled records at output or, without one,
// in the working folder. It returns the result's path, and replaces no other file.
func keepResult(result *results.Result, output string, s *spool) (string, error) {
	unique := strings.ToLower(rand.Text()[:8])
	path := output
	if path == "" || atomicfile.InPlace(path) {
		path = "gpuspin-" + unique + ".json"
	}
	stem := strings.TrimSuffix(path, ".json")
	if _, err := os.Lstat(stem + ".records"); err == nil {
		stem += "-" + unique
	}
	s.moveTo(stem+".records", result)
	err := result.Write(path)
	if err == nil {
		return path, nil
	}
	if s == nil {
		if s, _ = newSpool(""); s == nil {
			return "", err
		}
	}
	path = filepath.Join(s.dir, "result.json")
	if result.Write(path) != nil {
		// The folder goes unless it holds records, whose names only this error can tell.
		if s.stays {
			return "", fmt.Errorf("%w; the records are in %s", err, s.dir)
		}
		s.remove(result)
		return "", err
	}
	s.stays = true
	return path, nil
}

// checkRoom returns a warning if dir's disk has less than need bytes free.
func checkRoom(dir string, need float64) string {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil || system.Blocks == 0 {
		return ""
	}
	free := float64(system.Bavail) * float64(system.Bsize)
	if need <= free {
		return ""
	}
	return fmt.Sprintf("the trace's records may take %.0f MB, and %s has %.0f MB free: set TMPDIR or --records to a larger disk, or choose --trace-detail run",
		need/1e6, dir, free/1e6)
}

// recordsBytes estimates the size of a command's records.
func recordsBytes(points []results.Config, options workload.Options) (total float64) {
	const (
		batchBytes, launchBytes, kernelBytes, copyBytes = 42, 8, 9, 20
		batchDispatches                                 = 1024
	)
	devices := float64(max(len(options.Devices), 1))
	for _, point := range points {
		switch config := point.(type) {
		case results.DispatchConfig:
			perLaunch := 1.0
			if config.Launch == "graph" {
				perLaunch = float64(cmp.Or(config.GraphSize, batchDispatches))
			}
			perBatch := float64(min(cmp.Or(config.SyncEvery, batchDispatches), batchDispatches))
			workers := cmp.Or(float64(config.ThreadsPerDevice)*devices, float64(config.Threads))
			total += likelyDispatches(config, workers) * (kernelBytes + launchBytes/perLaunch + batchBytes/perBatch)
		case results.CopyConfig:
			total += float64(config.Iterations) * float64(config.Streams) * devices * copyBytes
		}
	}
	return total * float64(max(options.Repeat, 1))
}

// likelyDispatches has to guess the rate of a run that is set by its duration.
// The guesses are round figures for one worker on a fast GPU.
func likelyDispatches(config results.DispatchConfig, workers float64) float64 {
	if config.DurationNs == 0 {
		return float64(config.Iterations) * workers
	}
	rate := 300e3
	switch {
	case config.Launch == "graph":
		rate = 1e6 * float64(config.Streams)
	case config.SyncEvery == 1:
		rate = 100e3
	}
	// A cycle is taken as half a nanosecond.
	if spinNs := cmp.Or(float64(config.SpinNs), float64(config.SpinCycles)/2); spinNs > 0 {
		rate = min(rate, float64(config.Streams)*1e9/spinNs)
	}
	rate *= workers
	if config.Rate > 0 {
		rate = min(rate, config.Rate)
	}
	return rate * float64(config.DurationNs) / 1e9
}
