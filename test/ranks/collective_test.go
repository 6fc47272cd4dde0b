package ranks_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

func TestSizes(t *testing.T) {
	for flags, want := range map[string]string{
		"-b 0 -e 20 -f 2":     "[0 4 8 16]",
		"-b 0 -e 0":           "[0]",
		"-b 1K -e 3500 -i 1K": "[1024 2048 3072]",
		"--minbytes 10 --maxbytes 99 --stepfactor 3":  "[8 28 88]",
		"-b 8 -e 64 -f 1e18 -g 1 -t 1 -d double -G 4": "[8]",
	} {
		var sizes []uint64
		for _, run := range gpuspin(t, 0, "", "collective all-reduce -o r.json "+flags).Result(t, "r.json").Runs {
			sizes = append(sizes, run.Collective.SizeBytes)
		}
		if got := fmt.Sprint(sizes); got != want {
			t.Errorf("%s: %s, want %s", flags, got, want)
		}
	}
}

func TestALoneRankSaysSo(t *testing.T) {
	for _, operation := range collective.Operations {
		out := gpuspin(t, 0, "", "collective -b 5M -e 5M -n 1 -w 0 -o r.json "+string(operation))
		c := out.Result(t, "r.json").Runs[0].Collective
		if c.Library != nil || c.Ranks != 1 || *c.OutOfPlace.Wrong+*c.InPlace.Wrong != 0 || !strings.Contains(out.Stderr, "one rank with no MPI") {
			t.Errorf("%s: %+v\n%s", operation, c, out.Stderr)
		}
	}
	refused(t, 3, srun(0, 2), "collective all-reduce", "need MPI")
}

func TestCollectiveRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"gather_perf":                                   "gather_perf",
		"all-reduce -b 2M -e 1M":                        "--minbytes 2M is over --maxbytes 1M",
		"all-reduce -b 0 -i 0":                          "--stepbytes 0",
		"all-reduce -b 0 -i 1":                          "limit of 10000 sizes",
		"all-reduce -f 0":                               "--stepfactor",
		"all-reduce -b lots":                            "--minbytes",
		"all-reduce -n 0":                               "--iters",
		"all-reduce -o avg":                             `--op: "avg" is not one of`,
		"all_reduce_perf -z 1":                          "-z 1 (--blocking)",
		"all-reduce -d bfloat16":                        "needs a GPU",
		"all-reduce -g 8":                               "mpirun -n 8",
		"all-reduce -c 2":                               "--check",
		"all-reduce -a 4":                               "--average",
		"all-reduce -k 2":                               "--kernel_num",
		"all-reduce -k 1":                               "at least 2 ranks",
		"all-reduce -d int8":                            "--datatype",
		"all-reduce -d float16":                         "needs a GPU",
		"all-reduce --output_file absent/x":             "--output_file",
		"all-reduce --dynamic":                          "is for send-recv",
		"send-recv --peer 1":                            "--dynamic",
		"send-recv --dynamic":                           "at least 2 ranks",
		"send-recv --dynamic -k 1":                      "no ring",
		"send-recv --dynamic --rings 0":                 "--rings",
		"send-recv --dynamic --stream x":                "--stream",
		"send-recv --dynamic --shape 3,0":               "--shape",
		"send-recv --dynamic --shape 1e9,1e9":           "limit of 2^40",
		"send-recv --dynamic --spin 1e10":               "--spin",
		"send-recv --dynamic --shape 1,1,1,1,1,1,1,1,1": "limit of 8",
	} {
		refused(t, 2, "", "collective "+line, want)
	}
	refused(t, 2, srun(0, 2), "collective send-recv --dynamic --peer 0", "from 1 to 1")
	refused(t, 2, srun(0, 2), "collective send-recv --dynamic --shape 9M", "one row is larger")
}

func TestPastedLinesOfNCCLTests(t *testing.T) {
	gpuspin(t, 0, "", "collective all_reduce_perf -b 1K -e 2K -f 2 -g 1 -p 0 -z 0 -m 1 -r 0 --op sum")
	out := gpuspin(t, 0, "", "collective ./build/reduce_perf -b 1K -e 1K -o r.json -o max -N 2 --format nccl-tests")
	runs := out.Result(t, "r.json").Runs
	c := runs[0].Config.(results.CollectiveConfig)
	if len(runs) != 2 || c.Operation != "reduce" || c.Reduction != "max" || c.Type != "float32" || !strings.Contains(out.Stdout, "float     max       0") {
		t.Errorf("%d runs of %+v\n%s", len(runs), c, out.Stdout)
	}
}

func TestARankWithOneCPUIsWarned(t *testing.T) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	cmd := programs.Command(t, nil, "taskset", "-c", fmt.Sprint(cpu), programs.Path(t, "gpuspin"), "collective", "all-reduce", "--backend=cpu", "-b1K", "-e1K")
	programs.WantText(t, programs.Run(t, 0, cmd).Stderr, "share 1 CPU")
}
