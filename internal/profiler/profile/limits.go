package profile

import "fmt"

// The limits keep a damaged or hostile file from taking all memory or time.
const (
	maxLineBytes     = 1 << 20  // a CSV row
	maxColumns       = 1 << 15  // cells in a CSV row
	maxPreambleBytes = 64 << 20 // text above a CSV header
	maxValueBytes    = 8 << 20  // a JSON record or a database cell
	maxCopyBytes     = 16 << 30 // what has to be copied to the temporary folder
	maxFiles         = 100_000  // in all the folders given

	// A gzip file may unpack to freeUnpackedBytes, and past that to
	// maxUnpackRatio times its size. Real traces reach about 30.
	freeUnpackedBytes = 16 << 20
	maxUnpackRatio    = 300

	maxNames     = 1 << 20   // distinct names or ids of one sort
	maxNameBytes = 128 << 20 // their text
	maxHeld      = 1 << 20   // records that wait for a later part of their file
	maxIndexed   = 1 << 25   // launch calls or marker texts that records refer to
)

func pastLimit(limit int, what string) error {
	return fmt.Errorf("past the limit of %d %s", limit, what)
}

// NameBudget bounds the distinct names that a caller keeps from a trace.
type NameBudget struct{ names, bytes int }

// Take accounts for one more name.
func (b *NameBudget) Take(name string) error {
	b.names++
	b.bytes += len(name)
	switch {
	case b.names > maxNames:
		return pastLimit(maxNames, "distinct names")
	case b.bytes > maxNameBytes:
		return pastLimit(maxNameBytes>>20, "MiB of distinct names")
	}
	return nil
}

// MaxPlaces bounds the combinations of process, thread, stream and device that
// a caller keeps from a trace.
const MaxPlaces = 1 << 18

// ErrPlaces is the error past MaxPlaces.
var ErrPlaces = pastLimit(MaxPlaces, "distinct threads and streams")
