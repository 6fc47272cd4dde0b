package ranks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/results"
)

// recordsPerRound is the most bytes of records that rank 0 holds at once.
const recordsPerRound = 16 << 20

// recordsFile tells a rank's file from another of the same name on rank 0's host.
type recordsFile struct {
	Path, Ending string
	Bytes        int64
}

func describeRecords(path *string) *recordsFile {
	if path == nil {
		return nil
	}
	absolute, _ := filepath.Abs(*path)
	info, err := os.Stat(absolute)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(absolute)
	if err != nil {
		return nil
	}
	defer file.Close()
	ending, _ := io.ReadAll(io.NewSectionReader(file, max(info.Size()-4096, 0), 4096))
	return &recordsFile{absolute, digest(string(ending)), info.Size()}
}

// locateRecords returns the ranks whose records are not beside rank 0's own.
func (j *Job) locateRecords(result *results.Result, all []*rankResult) (wanted []int) {
	ours := describeRecords(result.Records)
	paths := map[int]*string{}
	for rank, theirs := range all {
		if theirs == nil || theirs.Records == nil {
			continue
		}
		path := theirs.Records.Path
		found := describeRecords(&path)
		switch {
		case ours == nil || filepath.Dir(path) == filepath.Dir(ours.Path) && found != nil && *found == *theirs.Records:
			paths[rank] = &path
		case len(result.Job.Missing) == 0 && j.caller.Err() == nil:
			wanted = append(wanted, rank)
		default:
			j.warnLate(result, fmt.Sprintf("the job ended before the records of rank %d were brought from %s", rank, path))
		}
	}
	pointAtRecords(result, paths)
	return wanted
}

func pointAtRecords(result *results.Result, paths map[int]*string) {
	for i := range result.Runs {
		if path, ok := paths[result.Runs[i].Rank]; ok {
			result.Runs[i].Records = path
		}
	}
}

// bringRecords copies the wanted ranks' records to rank 0, a piece of each at a
// time. Like any records file, one that is cut short still opens.
func (j *Job) bringRecords(ctx context.Context, result *results.Result, wanted []int) error {
	var source io.Reader = strings.NewReader("")
	var failure error
	if slices.Contains(wanted, j.Rank) {
		file, err := os.Open(*result.Records)
		failure = err
		if err == nil {
			defer file.Close()
			source = file
		}
	}
	paths := map[int]*string{}
	store := func(pieces [][]byte) (more []byte) {
		for _, rank := range wanted {
			mode := os.O_APPEND
			if pieces[rank] == nil {
				failure = fmt.Errorf("rank %d did not send all its records", rank)
			} else if len(pieces[rank]) > 0 {
				if paths[rank] == nil {
					paths[rank], mode = new(fmt.Sprintf("%s.rank%d", *result.Records, rank)), os.O_TRUNC
				}
				more, failure = []byte{1}, cmp.Or(failure, writePiece(*paths[rank], mode, pieces[rank]))
			}
		}
		if failure != nil {
			return nil
		}
		return more
	}
	for piece := make([]byte, max(recordsPerRound/len(wanted), 4096)); ; {
		n, err := io.ReadFull(source, piece)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			failure = err
		}
		outcome, err := j.link.room.Meet(ctx, topicRecords, piece[:n], store)
		if err != nil || len(outcome.Reply) == 0 {
			pointAtRecords(result, paths)
			if err := cmp.Or(failure, err); err != nil {
				return fmt.Errorf("cannot bring the records to rank 0: %w", err)
			}
			return nil
		}
	}
}

func writePiece(path string, mode int, piece []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(piece)
	return errors.Join(err, file.Close())
}
