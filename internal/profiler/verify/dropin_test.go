package verify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

func dropInText(pid, threads, iterations int) string {
	text := fmt.Sprintf(`[reproducible-dispatch-count] Kernel dispatches per thread: %d
[reproducible-dispatch-count] Spin time per kernel: 40000 cycles
[reproducible-dispatch-count] Number of threads: %d
[reproducible-dispatch-count] Iterations per sync: 1
[reproducible-dispatch-count] Number of devices found: 1
`, iterations, threads)
	for i := range threads {
		text += fmt.Sprintf("[%d][%d] Runtime of reproducible-dispatch-count is 21.40 ms (0.021 sec). Kernels dispatched: %d\n", pid, i, iterations)
	}
	return text
}

func TestDropInOutput(t *testing.T) {
	text := "a profiler's banner\n" + dropInText(7, 2, 50) + dropInText(8, 2, 50)
	result, err := ReadResult(write(t, "out.txt", strings.ReplaceAll(text, "\n", "\r\n[1,0]<stdout>:")))
	if err != nil {
		t.Fatal(err)
	}
	if e, _ := expect(result); len(e.processes) != 2 || e.kernels != (bounds{200, 200}) {
		t.Errorf("%d processes and %v kernels", len(e.processes), e.kernels)
	}

	whole := dropInText(7, 2, 50)
	for _, cut := range []string{"", "name,start_ns,end_ns\n", whole[:len(whole)-2], whole[:len(whole)-40], strings.Split(whole, "[7]")[0]} {
		if _, err := ReadResult(write(t, "out.txt", cut)); exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), "out.txt") {
			t.Errorf("%q gave %v", cut, err)
		}
	}
}

func FuzzDropInOutput(f *testing.F) {
	f.Add(dropInText(7, 2, 50))
	f.Fuzz(func(t *testing.T, text string) {
		result, err := readDropIn(strings.NewReader(text))
		if err != nil {
			return
		}
		workers := 0
		for _, run := range result.Runs {
			workers += len(run.Workers)
		}
		if lines := strings.Count(text, "Kernels dispatched: "); workers > lines {
			t.Errorf("%d workers from %d lines", workers, lines)
		}
	})
}
