package report

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/compare"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

func TestSavedFilesOfEveryKindReadBack(t *testing.T) {
	for i, subject := range everyKind() {
		saved, path := rendered(t, "json", subject), filepath.Join(t.TempDir(), "saved.json")
		for want, text := range map[string]string{
			"":        "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"),
			"cut off": saved[:len(saved)/2],
			"upgrade": `{"version": 2,` + strings.Replace(saved[1:], `"version": 1,`, "", 1),
		} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := Read(path)
			switch {
			case want != "" && (err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path)):
				t.Errorf("subject %d: got %v, want %q", i, err, want)
			case want == "" && (err != nil || rendered(t, "html", got.Subjects...) != rendered(t, "html", subject)):
				t.Errorf("subject %d reads back differently: %v", i, err)
			}
		}
	}
}

func TestVerdictsPastALimitAreRefused(t *testing.T) {
	manyMetrics := ""
	for i := range maxMetrics {
		manyMetrics += fmt.Sprintf(`{"metric":"%d"},`, i)
	}
	for _, changes := range []string{
		strings.Repeat("{},", maxVerdictObjects), strings.Repeat("1,", maxVerdictValues), strings.Repeat(" ", maxVerdictBytes), manyMetrics,
	} {
		if _, err := decodeVerdict([]byte(`{"verdict":"pass","changes":[`+changes+`{}]}`), source{}); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.20s: got %v", changes, err)
		}
	}
}

// renderIfItOpens holds that whatever opens must render, in every format.
func renderIfItOpens(t *testing.T, path string, data []byte) (opened bool) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	saved, err := Read(path)
	if err != nil {
		return false
	}
	subjects := saved.Subjects
	for _, format := range []string{"table", "markdown", "html", "csv", "junit"} {
		rendered(t, format, subjects...)
	}
	for _, result := range Results(subjects) {
		rendered(t, "bench", subjects...)
		rendered(t, "csv-workers", subjects...)
		side := compare.Input{Files: []resultset.File{{Result: result}}}
		if c, err := compare.Compare(side, side, compare.Options{Metrics: []metric.Metric{metric.Rate}}); err == nil {
			rendered(t, "html", Comparison(c))
		}
	}
	return true
}

var rounds = flag.Int("rounds", 10, "files of each kind to damage")

// A fuzzer's changes of bytes seldom leave valid JSON. These change values.
func TestOddValuesRender(t *testing.T) {
	random, path, opened := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "saved.json"), 0
	member := regexp.MustCompile(`"\w+":(-?[\d.e+]+)?`)
	for _, subject := range everyKind() {
		whole, _ := json.Marshal(subject)
		for range *rounds {
			odd := []string{"0", "-1", "1", "9223372036854775807", "null"}[random.IntN(5)]
			data := member.ReplaceAllStringFunc(string(whole), func(text string) string {
				key, number, _ := strings.Cut(text, ":")
				switch {
				case random.IntN(12) > 0:
					return text
				case number == "" || odd == "-1" && !strings.HasSuffix(key, `_ns"`) && !strings.Contains(key, "second"):
					return `"unknown":` + number
				}
				return key + ":" + odd
			})
			if renderIfItOpens(t, path, []byte(data)) {
				opened++
			}
		}
	}
	if opened < 2**rounds {
		t.Errorf("only %d files opened", opened)
	}
}

func FuzzRender(f *testing.F) {
	for _, subject := range everyKind() {
		seed, _ := json.Marshal(subject)
		f.Add(seed)
	}
	f.Add([]byte(`{"version":1,"status":"ok","runs":[{"workload":"copy"},{"workload":"collective","rank":1},{"workload":"dispatch","workers":[{}]}]}`))
	f.Add([]byte(`{"verdict":"pass","changes":[{"workload":"copy","base":{"median":1e-300},"new":{"values":[1e308]}}]}`))
	f.Add([]byte(`{"verdict":"pass","workloads":[{"failed_attempts":1}],"limit":{}}`))
	path := filepath.Join(f.TempDir(), "saved.json")
	f.Fuzz(func(t *testing.T, data []byte) { renderIfItOpens(t, path, data) })
}
