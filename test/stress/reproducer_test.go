package stress_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// The last thread's kernels may overlap each other, and one has no argument. Neither can be put in order.
const orderAndData = `load k kernel
stream a
stream b
event e
repeat 3
  launch k a
  record e a
  wait b e
  launch k b
  sync b
end
launch k a
callback a
host-buffer from 64
host-buffer to 64
device-buffer first 64
device-buffer second 64
copy first from a
memset second 7 a
launch k a reads=second
copy second first a
launch k a reads=second
copy to second a
sync a
check to
load bare bare_kernel args=0
thread t copies=3
  stream s
  launch k s spin=100us reads=first
  launch bare s
  callback s reads=from
end
`

// reproducer builds a program's C++ for the mock driver, and returns its path.
func reproducer(t *testing.T, file string) string {
	t.Helper()
	source := programs.Gpuspin(t, 0, nil, "stress", "--emit=cuda", "--program="+file).Stdout
	compile := programs.Command(t, nil, "c++", "-std=c++17", "-Wall", "-Werror", "-I", filepath.Join(programs.Root, "test/stress/testdata"),
		"program.cpp", mock.StressLibrary(t), "-pthread", "-ldl")
	if err := os.WriteFile(filepath.Join(compile.Dir, "program.cpp"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(programs.Run(t, 0, compile).Dir, "a.out")
}

func TestReproducerReportsFaultsOfOrderAndData(t *testing.T) {
	t.Parallel()
	built := reproducer(t, programs.Save(t, orderAndData))
	programs.WantText(t, programs.Run(t, 0, programs.Command(t, mock.StressDriver(t), built)).Stdout, " 15 kernels ran", " 6 of them ")
	for fault, want := range map[string][]string{
		mock.JumpedWait:    {"WRONG: step 9 (run 0) started before the end of step 6 (run 0)"},
		mock.EarlyCallback: {"WRONG: step 13 (run 0) started before the end of step 12 (run 0)"},
		mock.ShortCopy:     {"WRONG: the buffer of step 15 ", "WRONG: the buffer of step 22 ", "WRONG: the buffer of step 25 "},
	} {
		programs.WantText(t, programs.Run(t, 1, programs.Command(t, mock.StressDriver(t, fault), built)).Stdout, want...)
	}
}

func TestOverwriteShowsADriverThatKeepsTheName(t *testing.T) {
	t.Parallel()
	for option, code := range map[string]int{"": 0, "overwrite": 3} {
		file := programs.Save(t, "load k kernel length=8192 "+option+"\nlaunch k default\n")
		stress(t, 0, mock.StressDriver(t), "--backend=cuda", "--program="+file)
		stress(t, code, mock.StressDriver(t, mock.KeptName), "--backend=cuda", "--program="+file)
		built := reproducer(t, file)
		programs.Run(t, 0, programs.Command(t, mock.StressDriver(t), built))
		programs.Run(t, code, programs.Command(t, mock.StressDriver(t, mock.KeptName), built))
	}
}
