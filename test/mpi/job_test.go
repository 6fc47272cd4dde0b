//go:build integration

package mpi_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/loopback"
	"github.com/gpuspin/gpuspin/test/programs"
)

const (
	short = "run -t 1 -n 20 --spin 0 -o r.json"
	// These would outlast the test, unless the job is ended for them.
	endlessRun        = "run -t 1 --duration 1h --rate 100 --spin 0 -o r.json"
	endlessCollective = "collective all-reduce -b 1K -e 1K -n 1e12 -o r.json"
)

func files(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func TestRankZeroWritesOneResult(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		// Rank 2 is slower than the others by more than their stall timeout.
		const line = short + " --repeat 2 --stall-timeout 3s"
		out := programs.Run(t, 0, l.job(t, line, map[int]string{2: line + " --rate 5"}))
		result := out.Result(t, "r.json")
		if job := result.Job; files(t, out.Dir) != "r.json" || job.Launcher != l.name || job.Size != ranks || !job.StartedTogether || !job.Gathered || job.ID == nil {
			t.Errorf("%s: %+v", files(t, out.Dir), job)
		}
		pids := map[int]bool{}
		var firstEnded, secondStarted []int64
		for _, run := range result.Runs {
			if pids[run.Host.PID] = true; run.Totals.Executed != 20 {
				t.Errorf("rank %d executed %d", run.Rank, run.Totals.Executed)
			}
			if run.Repeat == 0 {
				firstEnded = append(firstEnded, *run.Workers[0].EndUnixNs)
			} else {
				secondStarted = append(secondStarted, *run.StartUnixNs)
			}
		}
		if len(pids) != ranks || len(secondStarted) != ranks || slices.Min(secondStarted) < slices.Max(firstEnded) {
			t.Errorf("%d processes; first runs ended at %v, second ones started at %v", len(pids), firstEnded, secondStarted)
		}
		programs.WantText(t, out.Stderr, "rate is 0 on rank 0 and 5 on rank 2")
	})
}

func TestTheSlowestRankIsNamedOnce(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		out := programs.Run(t, 0, l.job(t, short, nil))
		slowest := slices.MinFunc(out.Result(t, "r.json").Runs, func(a, b results.Run) int { return cmp.Compare(*a.Rate(), *b.Rate()) })
		if want := fmt.Sprintf("slowest is rank %d on %s", slowest.Rank, slowest.Host.Name); strings.Count(out.Stdout, want) != 1 {
			t.Errorf("want %q once in:\n%s", want, out.Stdout)
		}
	})
}

func TestRecordsAndSpansOfAllRanksReachRankZero(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		// Rank 3 stands for a host with a disk of its own.
		const line = short + " --trace-file t.json --records "
		out := programs.Run(t, 0, l.job(t, line+"r.rec", map[int]string{3: line + filepath.Join(t.TempDir(), "r.rec")}))
		if got := files(t, out.Dir); got != "r.json r.rank1.rec r.rank2.rec r.rec r.rec.rank3 t.json" {
			t.Error(got)
		}
		spooled := programs.Run(t, 0, l.job(t, short+" --trace-file t.json", nil))
		for _, dir := range []string{out.Dir, spooled.Dir} {
			trace, _ := os.ReadFile(filepath.Join(dir, "t.json"))
			ids := slices.Compact(regexp.MustCompile(`"traceId":\s*"\w+"`).FindAllString(string(trace), -1))
			if kernels := len(regexp.MustCompile(`"name":\s*"kernel"`).FindAll(trace, -1)); len(ids) != 1 || kernels != 20*ranks {
				t.Errorf("%d kernels in the traces %v", kernels, ids)
			}
		}
	})
}

func TestRunsThatWouldNotLineUpAreRefused(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		programs.WantText(t, programs.Run(t, 2, l.job(t, short, map[int]string{1: short + " --repeat 2"})).Stderr, "--repeat is 1 on rank 0 and 2 on rank 1")
		programs.WantText(t, programs.Run(t, 2, l.job(t, short, map[int]string{1: short + " --devices 7"})).Stderr, "rank 1 on ", "no device 7")
	})
}

func TestAKilledRankEndsTheJob(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		for _, line := range []string{endlessRun, endlessCollective} {
			out := programs.Try(t, l.faulty(t, line, 2, "kill"))
			if out.Code <= 0 {
				t.Errorf("%s: exit %d\n%s", line, out.Code, out.Stderr)
			}
			// MPICH's launcher kills the rest outright. Open MPI's gives them a second.
			if result, err := results.Read(filepath.Join(out.Dir, "r.json")); err == nil && (result.Status == results.OK || !slices.Contains(result.Job.Missing, 2)) {
				t.Errorf("%s: %s, %+v", line, result.Status, result.Job)
			}
		}
	})
}

func TestAHungRankIsNamed(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		for _, line := range []string{endlessRun, endlessCollective} {
			out := programs.Run(t, 4, l.faulty(t, line+" --stall-timeout 3s", 2, "freeze"))
			result := out.Result(t, "r.json")
			if result.Status != results.Stalled || !slices.Equal(result.Job.Missing, []int{2}) {
				t.Errorf("%s: %s, %+v", line, result.Status, result.Job)
			}
			programs.WantText(t, out.Stderr, "rank 2 on ", "silent for 3s")
		}
	})
}

func TestRanksKeepTheirRunsWhenRankZeroHangs(t *testing.T) {
	out := programs.Run(t, 4, libraries[0].faulty(t, endlessRun+" --stall-timeout 3s", 0, "freeze"))
	programs.WantText(t, out.Stderr, "rank 0 on ")
	programs.WantText(t, files(t, out.Dir), "r.rank")
}

func TestAStallOrASignalOnOneRankStopsTheOthers(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		stalled := programs.Run(t, 4, l.job(t, endlessRun, map[int]string{3: short + " --spin 9s --stall-timeout 3s"}))
		programs.WantText(t, *stalled.Result(t, "r.json").Error, "rank 3 on ", "worker 0")
		signalled := programs.Run(t, 143, l.faulty(t, endlessRun, 1, "terminate")).Result(t, "r.json")
		if signalled.Status != results.Interrupted {
			t.Errorf("%s: %s", signalled.Status, *signalled.Error)
		}
	})
}

func TestWithoutMPIEachRankWritesItsOwnFile(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		out := programs.Run(t, 0, l.job(t, short+" --mpi off", nil))
		programs.WantText(t, out.Stderr, "did not start together")
		for rank := range ranks {
			if job := out.Result(t, fmt.Sprintf("r.rank%d.json", rank)).Job; job.Rank != rank || job.StartedTogether || job.MPI != nil {
				t.Errorf("%+v", job)
			}
		}
	})
}

func TestTheOtherLaunchersLibraryIsRefused(t *testing.T) {
	wrong := "GPUSPIN_MPI_LIBRARY=" + libraries[1].path("lib", "libmpi.so.12")
	programs.WantText(t, programs.Run(t, 3, libraries[0].job(t, wrong+" "+short, nil)).Stderr, "is not an Open MPI library", "--mpi off")

	// With no process manager behind the variables, MPICH runs as rank 0 of 1.
	alone := gpuspin(t, wrong+" UCX_TLS=self,sm SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=4 "+short+" --backend cpu --mpi on")
	programs.WantText(t, programs.Run(t, 3, loopback.Only(programs.Command(t, nil, alone...))).Stderr, "rank 0 of 1", "rank 0 of 4")
}

// Open MPI finds its launcher through PMIx alone, so these ranks can be given
// another launcher's variables, or none that gpuspin knows.
func TestMPIKnowsWhatTheVariablesLeaveOut(t *testing.T) {
	for launcher, script := range map[string]string{
		"mpi":  "",
		"pals": "export PALS_RANKID=$OMPI_COMM_WORLD_RANK PALS_LOCAL_RANKID=$OMPI_COMM_WORLD_RANK PALS_LOCAL_SIZE=4; ",
	} {
		command := []string{"sh", "-c", script + `unset OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE; exec "$0" run -n 10 -o r.json --records r.rec`, programs.Path(t, "gpuspin")}
		out := programs.Run(t, 0, libraries[0].mpiexec(t, slices.Repeat([][]string{command}, ranks)...))
		result := out.Result(t, "r.json")
		if job := result.Job; job.Launcher != launcher || job.Size != ranks || job.LocalSize != ranks || len(result.Runs) != ranks || strings.Count(out.Stdout, "ok: ") != 1 {
			t.Errorf("%s: %+v, %d runs\n%s", launcher, job, len(result.Runs), out.Stdout)
		}
	}
}
