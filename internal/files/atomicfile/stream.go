package atomicfile

import (
	"os"
)

// A Stream is a file that grows for a long time, and of which a part is of use
// too. An earlier file at its path stays until Publish or Finish. Without one it
// is written in place, so that a crash leaves what there was.
type Stream struct {
	path string
	file *os.File
	// draft is nil if the file is written in place.
	draft *draft
}

// Create starts a stream. The caller closes it.
func Create(path string) (*Stream, error) {
	s := &Stream{path: path}
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 || InPlace(path) {
		s.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	} else {
		s.draft, err = newDraft(path)
		if err == nil {
			s.file = s.draft.file
		}
	}
	if err != nil {
		return nil, explain(s.path, err)
	}
	return s, nil
}

func (s *Stream) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	return n, explain(s.path, err)
}

// Publish puts what there is so far at the path, where the stream goes on growing.
func (s *Stream) Publish() error {
	if s.draft == nil {
		return nil
	}
	if err := s.draft.publish(); err != nil {
		return explain(s.path, err)
	}
	s.draft = nil
	return nil
}

// Finish makes the stream the file at its path.
func (s *Stream) Finish() error {
	if s.draft != nil {
		return explain(s.path, s.draft.publish())
	}
	return explain(s.path, s.file.Close())
}

// Abandon gives back at least that many bytes of the stream's room on the
// disk, as far as it has them. It reports whether the rest is at its path.
func (s *Stream) Abandon(bytes int64) bool {
	if info, err := s.file.Stat(); err == nil && bytes > 0 && !InPlace(s.path) {
		_ = s.file.Truncate(max(info.Size()-bytes, 0)) // The next write shows whether it helped.
	}
	return s.draft == nil
}

// Close drops a stream that is not at its path.
func (s *Stream) Close() {
	if s.draft != nil {
		s.draft.discard()
	} else {
		_ = s.file.Close()
	}
}
