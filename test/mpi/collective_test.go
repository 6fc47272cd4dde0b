//go:build integration

package mpi_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

const brief = " -n 2 -w 1 -o r.json"

func TestEveryOperationAndType(t *testing.T) {
	factors := map[collective.Operation]float64{"all-reduce": 1.5, "all-gather": 0.75, "reduce-scatter": 0.75, "all-to-all": 0.75, "broadcast": 1, "reduce": 1, "send-recv": 1}
	types := []string{"int32", "int64", "float32", "float64"}
	eachLibrary(t, func(t *testing.T, l library) {
		for i, operation := range collective.Operations {
			// The last is the ring, which takes the types in turn. So do the reductions.
			for j, kind := range append(types, types[i%len(types)]) {
				line := fmt.Sprintf("collective %s -d %s -k %d --op %s -b 100 -e 300K -f 3001", operation, kind, j/len(types), collective.Reductions[(i+j)%4])
				result := programs.Run(t, 0, l.job(t, line+brief, nil)).Result(t, "r.json")
				if len(result.Runs) != 2*ranks {
					t.Fatalf("%s: %d runs", line, len(result.Runs))
				}
				for _, run := range result.Runs {
					c := run.Collective
					if c.Ranks != ranks || c.RanksPerNode != ranks || c.Count == 0 || !strings.HasPrefix(*c.Library, l.title) || *run.Totals.Wrong != 0 {
						t.Errorf("%s: %+v", line, c)
					}
					for _, timing := range []*results.CollectiveTiming{c.OutOfPlace, c.InPlace} {
						if want := float64(c.SizeBytes) / timing.TimeNs * factors[operation]; *timing.Wrong != 0 || math.Abs(timing.BusGigabytesPerSecond/want-1) > 1e-9 {
							t.Errorf("%s: %+v, want a bus bandwidth of %v", line, timing, want)
						}
					}
				}
			}
		}
	})
}

func TestACorruptedElementFailsEverySize(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const line = "collective all-reduce -b 1K -e 2K -f 2 --format nccl-tests" + brief
		out := programs.Run(t, 1, l.faulty(t, line, 2, "corrupt"))
		programs.WantText(t, out.Stdout, "# Out of bounds values : 4 FAILED")
		programs.WantText(t, out.Stderr, "2 on rank 2")
		for _, run := range out.Result(t, "r.json").Runs {
			own := map[int]uint64{2: 2}[run.Rank]
			if run.Status != results.Failed || *run.Collective.OutOfPlace.Wrong != 1 || *run.Collective.InPlace.Wrong != 1 || *run.Totals.Wrong != own {
				t.Errorf("rank %d: %s, %d wrong", run.Rank, run.Status, *run.Totals.Wrong)
			}
		}
		unchecked := programs.Run(t, 0, l.faulty(t, line+" -c 0", 2, "corrupt"))
		programs.WantText(t, unchecked.Stdout, "N/A", "not checked")
	})
}

func TestAnErrorOfMPIEndsTheJob(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		out := programs.Try(t, l.faulty(t, "collective all-reduce -b 1K -e 1K"+brief, 1, "error"))
		result := out.Result(t, "r.json")
		if out.Code == 0 || result.Status != results.Failed {
			t.Errorf("exit %d, %s", out.Code, result.Status)
		}
		programs.WantText(t, *result.Error, "rank 1 on ", "MPI_Allreduce")
	})
}

func TestCollectiveWithDifferentFlags(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const line = "collective all-reduce -b 1K -e 4K -f 2"
		for odd, want := range map[string]string{
			line + " -d float32":                    "type is int32 on rank 0 and float32 on rank 3",
			line + " -e 8K":                         "the number of points is 3 on rank 0 and 4 on rank 3",
			"collective broadcast -b 1K -e 4K -f 2": "operation is all-reduce on rank 0 and broadcast on rank 3",
			"run":                                   "the workload is collective on rank 0 and dispatch on rank 3",
		} {
			programs.WantText(t, programs.Run(t, 2, l.job(t, line, map[int]string{3: odd})).Stderr, want)
		}
	})
}

func TestAverages(t *testing.T) {
	mean := func(times []float64) float64 { return (times[0] + times[1] + times[2] + times[3]) / ranks }
	for flag, pick := range []func([]float64) float64{func(times []float64) float64 { return times[0] }, mean, slices.Min[[]float64], slices.Max[[]float64]} {
		result := programs.Run(t, 0, libraries[0].job(t, fmt.Sprint("collective broadcast -b 4K -e 4K -a ", flag, brief), nil)).Result(t, "r.json")
		times := make([]float64, ranks)
		for _, run := range result.Runs {
			times[run.Rank] = *run.Collective.OutOfPlace.RankTimeNs
		}
		if got := result.Runs[0].Collective.OutOfPlace.TimeNs; got != pick(times) {
			t.Errorf("-a %d gives %v of %v", flag, got, times)
		}
	}
}

func TestJSONLinesArePrintedOnceAndAppended(t *testing.T) {
	file := filepath.Join(t.TempDir(), "all.jsonl")
	var printed string
	for _, l := range libraries {
		printed += programs.Run(t, 0, l.job(t, "collective all-gather -b 1K -e 2K -i 1K -k 1 -g 1 --format jsonl --output_file "+file+brief, nil)).Stdout
	}
	appended, _ := os.ReadFile(file)
	lines := slices.Collect(strings.Lines(printed))
	if string(appended) != printed || len(lines) != 4 {
		t.Fatalf("printed:\n%s\nappended:\n%s", printed, appended)
	}
	var last struct {
		Name                              string
		Kernel, Ranks, RanksPerNode, Size int
		Time, AlgBw                       float64
	}
	err := json.Unmarshal([]byte(lines[3]), &last)
	if err != nil || last.Name != "allgather" || last.Kernel != 1 || last.Ranks != ranks || last.RanksPerNode != ranks || last.Size != 2048 || math.Abs(last.AlgBw*last.Time/2.048-1) > 1e-9 {
		t.Errorf("%s: %v", lines[3], err)
	}
}

func TestSizesAreCutToFreeMemory(t *testing.T) {
	out := programs.Run(t, 0, libraries[0].job(t, "collective all-reduce -b 1K -e 1024T -f 1099511627776"+brief, nil))
	if result := out.Result(t, "r.json"); len(result.Runs) != ranks || strings.Count(out.Stderr, "the largest size is cut to") != 1 {
		t.Errorf("%d runs:\n%s", len(result.Runs), out.Stderr)
	}
}

func TestDynamic(t *testing.T) {
	const line = "collective send-recv --dynamic --peer 2 --shape 3,4 -b 1000 -e 100K -f 100" + brief
	eachLibrary(t, func(t *testing.T, l library) {
		for _, flags := range []string{" --rings 3 --stream comm", " --stream compute"} {
			for _, run := range programs.Run(t, 0, l.job(t, line+flags, nil)).Result(t, "r.json").Runs {
				c, rows := run.Collective, []uint64{20, 2083}[run.Point]
				if *c.Rows != rows || c.Count != 12*rows || *c.OutOfPlace.Wrong != 0 || c.InPlace != nil || (run.Rate() != nil) != (run.Rank%2 == 0) {
					t.Errorf("%s, rank %d: %d rows, %+v", flags, run.Rank, *c.Rows, c)
				}
			}
		}
		programs.WantText(t, programs.Run(t, 1, l.faulty(t, line+" --rings 2", 2, "corrupt")).Stderr, "2 on rank 2")
		programs.WantText(t, programs.Run(t, 2, l.job(t, line+" --peer 4", nil)).Stderr, "the communicator has 4 ranks")
	})
	for count, want := range map[string]string{"-12": "it is negative", "1200000000000": "past the limit of 24996", "13": "whole number of rows"} {
		programs.WantText(t, programs.Run(t, 1, libraries[0].faulty(t, line, 2, "count COUNT="+count)).Stderr, "count of "+count, want)
	}
}
