package gpu_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

const copyStreams = 6

// A copyCase takes 50 to 500 ms over PCIe 5.
type copyCase struct {
	direction    string
	size, copies int
}

func (c copyCase) String() string {
	if c.size < 1<<20 {
		return fmt.Sprintf("%s-%dK", c.direction, c.size>>10)
	}
	return fmt.Sprintf("%s-%dM", c.direction, c.size>>20)
}

func (c copyCase) native(trait string) string {
	return fmt.Sprintf("%s,%d,%d,%d,%s", c.direction, c.size, copyStreams, c.copies, trait)
}

// copyRates runs gpuspin once for each line of flags, and returns the rate of every point.
func copyRates(b *testing.B, env []string, lines ...string) map[copyCase]float64 {
	found := map[copyCase]float64{}
	for _, line := range lines {
		args := strings.Fields(fmt.Sprintf("copy --backend %s --devices 0 --streams %d -o result.json %s", needGPU(b), copyStreams, line))
		for _, run := range programs.Gpuspin(b, 0, env, args...).Result(b, "result.json").Runs {
			config := run.Config.(results.CopyConfig)
			found[copyCase{config.Direction, int(config.SizeBytes), int(config.Iterations)}] = *run.Rate()
		}
	}
	return found
}

// everyRound runs the sides in turn, logs all their figures, and returns the medians.
func everyRound[Case fmt.Stringer](b *testing.B, rounds int, cases []Case, sides ...func() []float64) [][]float64 {
	figures := make([][]string, len(cases))
	var logging []func() []float64
	for side, run := range sides {
		logging = append(logging, func() []float64 {
			round := run()
			for i := range cases {
				figures[i] = append(figures[i], fmt.Sprintf("%c %.4g", 'A'+side, round[i]))
			}
			return round
		})
	}
	medians := alternateCases(rounds, logging...)
	for i, c := range cases {
		b.Logf("%s: %s", c, strings.Join(figures[i], ", "))
	}
	return medians
}

// compareCopies alternates gpuspin (A) with the native loop (B), and reports the ratio of their medians.
func compareCopies(b *testing.B, rounds int, env []string, cases []copyCase, lines ...string) {
	needGPU(b)
	native(b, "copy")
	medians := everyRound(b, rounds, cases, func() (all []float64) {
		found := copyRates(b, env, lines...)
		for _, c := range cases {
			all = append(all, found[c])
		}
		return all
	}, func() []float64 {
		var args []string
		for _, c := range cases {
			args = append(args, c.native("plain"))
		}
		return nativeRates(b, "copy", args...)
	})
	for i, c := range cases {
		b.Logf("%-9s gpuspin %7.2f GB/s  native %7.2f  ratio %.3f", c, medians[0][i], medians[1][i], medians[0][i]/medians[1][i])
		b.ReportMetric(medians[0][i]/medians[1][i], c.String()+"/native")
	}
	b.ReportMetric(0, "ns/op")
}

func eachWay(size, copies int) []copyCase {
	return []copyCase{{"h2d", size, copies}, {"d2h", size, copies}, {"both", size, copies}}
}

// BenchmarkCopy sets gpuspin against a plain loop. Each is a new process in every round.
func BenchmarkCopy(b *testing.B) {
	// Small copies go at the pace of the host, which can change by a quarter from one process to the next.
	b.Run("small", func(b *testing.B) {
		compareCopies(b, 41, nil, append(eachWay(4<<10, 4000), eachWay(64<<10, 4000)...), "--size 4K,64K -n 4000")
	})
	b.Run("1M", func(b *testing.B) { compareCopies(b, 5, nil, eachWay(1<<20, 512), "--size 1M -n 512") })
	b.Run("64M", func(b *testing.B) {
		compareCopies(b, 3, nil, eachWay(64<<20, 16)[:2], "--direction h2d,d2h --size 64M -n 16")
	})
	// Both ways at once, the host's own rate wanders by a tenth within seconds.
	b.Run("64M-both", func(b *testing.B) {
		compareCopies(b, 11, nil, eachWay(64<<20, 48)[2:], "--direction both --size 64M -n 48")
	})
	b.Run("d2d", func(b *testing.B) {
		compareCopies(b, 3, nil, []copyCase{{"d2d", 64 << 20, 256}}, "--direction d2d --size 64M -n 256")
	})
	b.Run("recorded", func(b *testing.B) {
		compareCopies(b, 3, nil, []copyCase{{"h2d", 64 << 10, 4000}, {"h2d", 4 << 20, 200}},
			"--direction h2d --size 64K -n 4000 --records copies.bin", "--direction h2d --size 4M -n 200 --records copies.bin")
	})
}

// BenchmarkCopyCauses prices each thing that gpuspin does and a plain loop does
// not. The plain loop is in twice, to show the noise.
func BenchmarkCopyCauses(b *testing.B) {
	b.Run("traits", func(b *testing.B) {
		needGPU(b)
		native(b, "copy")
		for _, test := range []struct {
			cases  []copyCase
			traits string
		}{
			{[]copyCase{{"h2d", 4 << 10, 3000}, {"d2h", 64 << 10, 3000}, {"d2h", 1 << 20, 384}}, "plain plain events stamps cycle offsets random rest"},
			{[]copyCase{{"both", 64 << 20, 16}}, "plain plain stamps random rest"},
		} {
			traits := strings.Fields(test.traits)
			var args []string
			for _, c := range test.cases {
				for _, trait := range traits {
					args = append(args, c.native(trait))
				}
			}
			medians := alternateCases(3, func() []float64 { return nativeRates(b, "copy", args...) })[0]
			for i, c := range test.cases {
				row := medians[i*len(traits):]
				line := fmt.Sprintf("%-9s plain %.2f GB/s;", c, row[0])
				for j := 1; j < len(traits); j++ {
					line += fmt.Sprintf(" %s %.3f", traits[j], row[j]/row[0])
				}
				b.Log(line)
			}
		}
	})
	// An empty file in NVML's place keeps gpuspin from reading the link's counters.
	b.Run("no-counters", func(b *testing.B) {
		needCUDA(b, "NVML")
		dir := b.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "libnvidia-ml.so.1"), nil, 0o666); err != nil {
			b.Fatal(err)
		}
		env := []string{"LD_LIBRARY_PATH=" + strings.TrimSuffix(dir+":"+os.Getenv("LD_LIBRARY_PATH"), ":")}
		compareCopies(b, 3, env, append(eachWay(4<<10, 4000), eachWay(1<<20, 512)...), "--size 4K -n 4000", "--size 1M -n 512")
	})
}
