// Package nccltests turns a pasted command line of nccl-tests into one for
// gpuspin collective. Flags that the two spell alike pass through.
package nccltests

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// operations are by the name of their program, less its suffix.
var operations = map[string]string{
	"all_reduce": "all-reduce", "all_gather": "all-gather", "reduce_scatter": "reduce-scatter",
	"broadcast": "broadcast", "reduce": "reduce", "alltoall": "all-to-all", "sendrecv": "send-recv",
}

// defaults are those of nccl-tests that differ from gpuspin's. They come first,
// so that the line's own flags replace them.
var defaults = []string{"--datatype=float32", "--cudagraph=0", "--warmup_iters=1"}

// reductions are the values that tell nccl-tests' -o from gpuspin's, which names the result.
var reductions = []string{"sum", "prod", "max", "min", "avg", "mulsum", "all"}

// A flag of nccl-tests that gpuspin lacks is accepted at the values that
// describe what gpuspin does anyway. why explains the refusal of any other.
type flag struct {
	short, long string
	accepted    []string
	why         string
}

var off = []string{"0"}

var flags = []flag{
	{"-m", "--agg_iters", []string{"1"}, "operations are not aggregated"},
	{"-p", "--parallel_init", []string{"0", "1"}, "it is 0 or 1"},
	{"-r", "--root", off, "the root is always rank 0"},
	{"-z", "--blocking", off, "the host does not wait after each operation"},
	{"-y", "--stream_null", off, "operations have a stream of their own"},
	{"-C", "--report_cputime", off, "the time always runs to the end of the last operation"},
	{"-S", "--report_timestamps", off, "each run's start is in the result and in --format csv"},
	{"-R", "--local_register", off, "buffers are not registered"},
	{"-x", "--cta_policy", off, "set NCCL_CTA_POLICY instead"},
	{"-D", "--device_implementation", off, "the operation is the library's, or with -k 1 a ring"},
	{"-V", "--device_cta_count", []string{"16"}, "it is for -D, which is not supported"},
	{"-M", "--memory", off, "memory use is not reported"},
	{"-u", "--unalign", off, "buffers are always aligned"},
	{"-I", "--per_iter_timing", off, "operations are not timed one by one: use --repeat for a spread"},
	{"-K", "--per_iter_skip", off, "it is for -I, which is not supported"},
	// The long name of -J is taken: in mscclpp-test it appends JSON lines.
	{"-J", "-J", nil, "write gpuspin's result with -o FILE, or JSON lines with --output_file"},
	{"-N", "--run_cycles", nil, "give a number of cycles, since the result is written at the end"},
	{"-T", "--timeout", off, ""},
	{"-o", "-o", nil, ""},
}

// Translate rewrites the arguments that follow the word collective. Its error
// names a flag whose value gpuspin cannot honour.
func Translate(args []string) ([]string, error) {
	var out []string
	for i := 0; i < len(args); i++ {
		program, isProgram := strings.CutSuffix(strings.TrimSuffix(filepath.Base(args[i]), "_mpi"), "_perf")
		if isProgram && operations[program] != "" && !slices.ContainsFunc(out, isOperation) {
			out = slices.Concat(defaults, out, []string{operations[program]})
			continue
		}
		f, value, used := match(args[i:])
		if used == 0 {
			out = append(out, args[i])
			continue
		}
		switch {
		case slices.Contains(f.accepted, value):
		case f.short == "-o" && slices.Contains(reductions, value):
			out = append(out, "--op="+value)
		case f.short == "-o":
			out = append(out, args[i:i+used]...)
		case f.short == "-N" && value != "0":
			out = append(out, "--repeat="+value)
		case f.short == "-T":
			out = append(out, "--stall-timeout="+value+"s")
		case f.long == f.short:
			return nil, fmt.Errorf("%s of nccl-tests is not supported: %s", f.short, f.why)
		default:
			return nil, fmt.Errorf("%s %s (%s) of nccl-tests is not supported: %s", f.short, value, f.long, f.why)
		}
		i += used - 1
	}
	return out, nil
}

func isOperation(arg string) bool {
	return slices.Contains(slices.Collect(maps.Values(operations)), arg)
}

// match reads a flag as getopt_long does: -m 1, -m1, --agg_iters 1 or
// --agg_iters=1. It returns how many arguments that took, or 0.
func match(args []string) (f flag, value string, used int) {
	for _, f := range flags {
		if (args[0] == f.short || args[0] == f.long) && len(args) > 1 {
			return f, args[1], 2
		}
		for _, prefix := range []string{f.long + "=", f.short} {
			if value, found := strings.CutPrefix(args[0], prefix); found && value != "" {
				return f, value, 1
			}
		}
	}
	return flag{}, "", 0
}
