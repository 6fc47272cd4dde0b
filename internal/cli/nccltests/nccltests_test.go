package nccltests

import (
	"strings"
	"testing"
)

func TestTranslate(t *testing.T) {
	const theirs = "--datatype=float32 --cudagraph=0 --warmup_iters=1 "
	for line, want := range map[string]string{
		"all-reduce -b 8 -o r.json":                                          "all-reduce -b 8 -o r.json",
		"./build/all_reduce_perf -b 8 -e 128M -f 2 -g 1":                     theirs + "all-reduce -b 8 -e 128M -f 2 -g 1",
		"-z0 -d half sendrecv_perf_mpi":                                      theirs + "-d half send-recv",
		"reduce -o min -oprod -o ./max --records reduce_perf":                "reduce --op=min --op=prod -o ./max --records reduce_perf",
		"reduce -m 1 -p 1 -r 0 -z 0 -y 0 -C 0 -S 0 -R 0 -x 0 -D 0 -V 16 -M0": "reduce",
		"reduce --unalign=0 --per_iter_timing 0 -K 0 -T 0":                   "reduce",
		"reduce -N 3 --timeout=30":                                           "reduce --repeat=3 --stall-timeout=30s",
		"reduce --root=2":                                                    "-r 2 (--root) of nccl-tests is not supported: the root is always rank 0",
		"reduce -N 0":                                                        "-N 0 (--run_cycles) of nccl-tests is not supported: give a number of cycles, since the result is written at the end",
		"reduce -J out.json":                                                 "-J of nccl-tests is not supported: write gpuspin's result with -o FILE, or JSON lines with --output_file",
	} {
		args, err := Translate(strings.Fields(line))
		got := strings.Join(args, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}
