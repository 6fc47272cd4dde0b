package generate

import (
	"maps"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// pinReplays keeps each executable graph to the first stream that replays it,
// and deletes its other replays.
func pinReplays(p program.Program) program.Program {
	return pins{made: map[string]int{}, streams: map[string]string{}}.keep(p, 0)
}

type pins struct {
	// made is the depth of the block that makes each object.
	made    map[string]int
	streams map[string]string
}

func (s pins) keep(p program.Program, depth int) (kept program.Program) {
	for _, op := range p {
		s.made[op.Makes()] = depth
		if op.Code == program.Replay {
			exec, stream := op.Names[0], op.Names[1]
			// A stream from further in is another one in each pass or thread.
			if first, pinned := s.streams[exec]; pinned && first != stream || s.made[stream] > s.made[exec] {
				continue
			}
			s.streams[exec] = stream
		}
		if op.Body != nil {
			inner := pins{maps.Clone(s.made), s.streams}
			if op.Code == program.NewThread {
				inner.made[program.PerThreadStream] = depth + 1
			}
			op.Body = inner.keep(op.Body, depth+1)
		}
		kept = append(kept, op)
	}
	return kept
}
