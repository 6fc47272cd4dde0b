package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/results"
)

// measuredSize is a size of a collective that ran to its end.
type measuredSize struct {
	results.CollectiveConfig
	detail *results.CollectiveDetail
}

// measuredSizes takes each point and repeat from one rank, since all ranks hold
// the job's figures.
func measuredSizes(r *results.Result) ([]measuredSize, error) {
	var sizes []measuredSize
	seen := map[[2]int]bool{}
	for _, run := range r.Runs {
		config, ok := run.Config.(results.CollectiveConfig)
		if !ok {
			return nil, exit.Usage.Wrap(errors.New("the formats nccl-tests and jsonl are for the results of gpuspin collective"))
		}
		key, detail := [2]int{run.Point, run.Repeat}, run.Collective
		if !seen[key] && detail != nil && detail.OutOfPlace != nil && (detail.InPlace != nil || config.Dynamic) {
			seen[key], sizes = true, append(sizes, measuredSize{config, detail})
		}
	}
	return sizes, nil
}

// WriteJSONL writes the line that mscclpp-test writes for each size.
func WriteJSONL(w io.Writer, r *results.Result) error {
	sizes, err := measuredSizes(r)
	if err != nil {
		return err
	}
	type line struct {
		Name         string  `json:"name"`
		Kernel       int     `json:"kernel"`
		Ranks        int     `json:"ranks"`
		RanksPerNode int     `json:"ranksPerNode"`
		Size         uint64  `json:"size"`
		Time         float64 `json:"time"`
		AlgBw        float64 `json:"algBw"`
		BusBw        float64 `json:"busBw"`
	}
	for _, s := range sizes {
		timing := s.detail.OutOfPlace
		err := json.NewEncoder(w).Encode(line{
			strings.ReplaceAll(s.Operation, "-", ""), slices.Index([]string{"library", "ring"}, s.Algorithm),
			s.detail.Ranks, s.detail.RanksPerNode, s.detail.SizeBytes,
			timing.TimeNs / 1000, timing.AlgorithmGigabytesPerSecond, timing.BusGigabytesPerSecond,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteNCCLTests writes the table of nccl-tests. Parsers find its columns by
// their words, and take its last lines as the sign of a finished run.
func WriteNCCLTests(w io.Writer, r *results.Result) error {
	sizes, err := measuredSizes(r)
	if err != nil || len(sizes) == 0 {
		return err
	}
	out := bufio.NewWriter(w)
	writeNCCLTestsHead(out, r, sizes[0])
	var wrong uint64
	var busSum, timings float64
	for _, s := range sizes {
		kind := cmp.Or(map[string]string{"float16": "half", "float32": "float", "float64": "double"}[s.Type], plain.Line(s.Type))
		reduction, root := "none", -1
		if strings.Contains(s.Operation, "reduce") {
			reduction = plain.Line(s.Reduction)
		}
		if s.Operation == "broadcast" || s.Operation == "reduce" {
			root = 0
		}
		fmt.Fprintf(out, "%12d  %12d  %8s  %6s  %6d", s.detail.SizeBytes, s.detail.Count, kind, reduction, root)
		for _, t := range []*results.CollectiveTiming{s.detail.OutOfPlace, s.detail.InPlace} {
			if t == nil {
				fmt.Fprintf(out, ncclTestsCells, "N/A", "N/A", "N/A", "N/A")
				continue
			}
			wrongText := "N/A"
			if t.Wrong != nil {
				wrong, wrongText = wrong+*t.Wrong, strconv.FormatUint(*t.Wrong, 10)
			}
			busSum, timings = busSum+t.BusGigabytesPerSecond, timings+1
			fmt.Fprintf(out, ncclTestsCells, fitted(t.TimeNs/1000, 7), fitted(t.AlgorithmGigabytesPerSecond, 6), fitted(t.BusGigabytesPerSecond, 6), wrongText)
		}
		fmt.Fprintln(out)
	}
	switch {
	case wrong > 0:
		fmt.Fprintf(out, "# Out of bounds values : %d FAILED\n", wrong)
	case r.Status != results.OK:
		fmt.Fprintf(out, "# The run did not finish: %s\n", plain.Line(string(r.Status)))
		return out.Flush()
	case !sizes[0].Check:
		fmt.Fprintln(out, "# Out of bounds values : 0 OK (not checked)")
	default:
		fmt.Fprintln(out, "# Out of bounds values : 0 OK")
	}
	fmt.Fprintf(out, "# Avg bus bandwidth    : %.6g\n#\n", busSum/timings)
	return out.Flush()
}

const ncclTestsCells = "  %7s  %6s  %6s  %6s"

func writeNCCLTestsHead(out io.Writer, r *results.Result, first measuredSize) {
	library := "no library"
	if first.detail.Library != nil {
		library = *first.detail.Library
	}
	fmt.Fprintln(out, "#", plain.Line(fmt.Sprintf("gpuspin collective %s on %s, %d ranks, algorithm: %s, warmup iters: %d iters: %d graph: %d",
		first.Operation, library, first.detail.Ranks, first.Algorithm, first.Warmup, first.Iterations, first.GraphLaunches)))
	fmt.Fprintln(out, "#\n# Using devices")
	listed := map[int]bool{}
	for _, run := range r.Runs {
		if listed[run.Rank] || len(run.Devices) == 0 {
			continue
		}
		listed[run.Rank] = true
		device := run.Devices[0]
		address := device.Backend
		if device.PCIBusID != nil {
			address = *device.PCIBusID
		}
		fmt.Fprintln(out, "#", plain.Line(fmt.Sprintf(" Rank %2d Group  0 Pid %6d on %10s device %2d [%s] %s",
			run.Rank, run.Host.PID, run.Host.Name, device.Index, address, device.Name)))
	}
	fmt.Fprintf(out, "#\n#%74s%31s\n", "out-of-place", "in-place")
	fmt.Fprintf(out, "# %10s  %12s  %8s  %6s  %6s"+ncclTestsCells+ncclTestsCells+"\n", "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong", "time", "algbw", "busbw", "#wrong")
	fmt.Fprintf(out, "# %10s  %12s%35s  (GB/s)  (GB/s)%17s  (GB/s)  (GB/s)\n", "(B)", "(elements)", "(us)", "(us)")
}

// fitted prints as many of two decimals as fit the width.
func fitted(value float64, width int) string {
	for decimals := 2; ; decimals-- {
		if text := strconv.FormatFloat(value, 'f', decimals, 64); len(text) <= width || decimals == 0 {
			return text
		}
	}
}
