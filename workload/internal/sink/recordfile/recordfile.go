// Package recordfile is the sink that writes the records file.
package recordfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// slowestDisk is in bytes a second. The final flush shows no progress, so it
// gets as long as such a disk needs for the whole file.
const slowestDisk = 10e6

// ErrLost is wrapped by an error after which the path does not hold these records.
var ErrLost = errors.New("the records are lost, and the earlier file is kept")

// Sink writes batches to a file.
type Sink struct {
	file    *atomicfile.Stream
	counted countingWriter
	writer  *results.RecordsWriter
	room    func() int64
	// checkpoints says that intervals are noted, and sampled that batches were left out.
	checkpoints, sampled bool
	// batches counts those of the open interval.
	batches uint64
}

// Create opens the file. If the disk fills up, Close cuts the file by as many
// bytes as room returns, so that the result can still be written.
func Create(path string, checkpoints bool, room func() int64) (*Sink, error) {
	file, err := atomicfile.Create(path)
	if err != nil {
		return nil, err
	}
	s := &Sink{file: file, counted: countingWriter{to: file}, room: room, checkpoints: checkpoints}
	s.writer = results.NewRecordsWriter(&s.counted)
	return s, nil
}

// Write appends a batch.
func (s *Sink) Write(batch *results.Batch) {
	s.batches++
	_ = s.writer.Write(batch) // The writer returns its first error again from Close.
}

// Snapshot ends an interval, and puts the file so far where the checkpoint says it is.
func (s *Sink) Snapshot(snapshot *live.Snapshot) {
	if s.checkpoints && s.note(live.Note{Interval: &snapshot.Interval, Batches: s.batches}) == nil && snapshot.Due {
		_ = s.file.Publish() // Close tries again.
	}
	s.batches = 0
}

// Omit notes what a sample lacks.
func (s *Sink) Omit(omitted *live.Omitted) {
	s.sampled = true
	_ = s.note(live.Note{Omitted: omitted}) // The writer returns its first error again from Close.
}

func (s *Sink) note(note live.Note) error {
	data, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return s.writer.Note(data)
}

// Close finishes the file. If a write failed, it keeps the previous file at
// the path, and frees disk space for the result.
func (s *Sink) Close(t *watchdog.Task) error {
	defer s.file.Close()
	end := s.writer.Close
	if s.sampled {
		end = s.writer.CloseSample
	}
	err := end()
	if err == nil {
		t.Allow(time.Duration(float64(s.counted.bytes) / slowestDisk * float64(time.Second)))
		err = s.file.Finish()
	}
	if err == nil {
		return nil
	}
	var room int64
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		room = s.room()
	}
	if s.file.Abandon(room) {
		return fmt.Errorf("the records are incomplete: %w", err)
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}

type countingWriter struct {
	to    *atomicfile.Stream
	bytes int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += int64(len(data))
	return w.to.Write(data)
}
