package setting

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAnErrorNamesTheFieldOrTheFlag(t *testing.T) {
	err := errors.Join(
		fmt.Errorf("point 3: %w", Errorf("%s needs %s", Field("EarlyRelease"), Field("Overlap"))),
		Errorf("%s: %w", Field("Records"), fmt.Errorf("%w: %w", io.EOF, Within("SpinNs", 9, 0, 5))),
		OneOf("MPI", "Overlap", "on", "off"),
	)
	const fields = "point 3: EarlyRelease needs Overlap\nRecords: EOF: SpinNs: 9 is not from 0 to 5\nMPI: \"Overlap\" is not one of on, off"
	const flags = "point 3: --early-release needs --overlap\n--records: EOF: --spin: 9 is not from 0 to 5\n--mpi: \"Overlap\" is not one of on, off"
	if got := err.Error(); got != fields {
		t.Errorf("a Go caller sees\n%s", got)
	}
	if got := ForCommandLine(err); got != flags {
		t.Errorf("the command line shows\n%s", got)
	}
	if !errors.Is(err, io.EOF) {
		t.Error("the cause is lost")
	}
}
