//go:build integration

package browser_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/sample"
)

var (
	screenshots = flag.String("screenshots", "", "a folder to save a picture of each page in")
	saved       = flag.String("saved", "", "a pattern of saved results, comparisons or verdicts to open too")
)

// checkPage renders a saved file and opens it, wide and narrow. It returns the
// page's text.
func checkPage(t *testing.T, c *chromium, name, file string) string {
	t.Helper()
	page := filepath.Join(programs.Gpuspin(t, 0, nil, "report", file, "--format", "html", "-o", "page.html").Dir, "page.html")
	for _, view := range []struct {
		width  int
		scheme string
	}{{1200, "light"}, {375, "dark"}} {
		if logged, requested := c.open(page, view.width, view.scheme); logged != nil || requested != nil {
			t.Errorf("%s logged %q and asked for %q", name, logged, requested)
		}
		fault := c.evaluate(`
			document.documentElement.scrollWidth > innerWidth ? "the page scrolls sideways" :
			document.querySelector(".verdict").getBoundingClientRect().top > 100 ? "the verdict is not first" :
			document.querySelector("script, img, iframe, a") ? "an element came from the data" :
			[...document.querySelectorAll("svg, .bars i")].some(e => e.checkVisibility() && e.getBoundingClientRect().height < 5) ? "a chart has no size" :
			[...document.querySelectorAll(".either")].some(e => e.scrollWidth > e.clientWidth || e.clientHeight < 100) ? "a trend is not all in view" :
			[...document.querySelectorAll("td.long")].some(e => e.getBoundingClientRect().right > innerWidth) ? "a reason is out of view" :
			/NaN|Inf\b|Not drawn|ZgotmplZ/.test(document.body.innerHTML) ? "a figure is broken" : ""`)
		if fault != "" {
			t.Errorf("%s at %d pixels: %s", name, view.width, fault)
		}
		if *screenshots != "" {
			c.screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, view.width)))
		}
	}
	return c.evaluate("document.body.innerText")
}

// fleetAndNights makes up a fleet's results before and after an upgrade, and one host's over 60 nights.
func fleetAndNights(t *testing.T) (fleet, nights string) {
	fleet, nights = t.TempDir(), t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	rates := func(rate float64) (all []float64) {
		for range 8 {
			all = append(all, rate*(1+0.02*random.NormFloat64()))
		}
		return all
	}
	for host := range 64 {
		sample.Save(t, fleet, fmt.Sprint("base/", host, ".json"), sample.Host(host, 0, rates(1e5)...))
		result := sample.Host(host, 1, rates(1e5)...)
		switch host {
		case 7:
			result = sample.Host(host, 1, append(rates(1e5)[:3], append([]float64{6e4}, rates(1e5)[:4]...)...)...)
		case 12:
			result.Status, result.Runs, result.Error = results.Stalled, nil, new("worker 2 made no progress for 1m0s in cuStreamSynchronize")
		case 41:
			result = sample.Host(host, 1, rates(7e4)...)
			for i := range result.Devices {
				result.Devices[i].DriverVersion = new("0.9")
			}
		}
		sample.Save(t, fleet, fmt.Sprint("new/", host, ".json"), result)
	}
	for night := range 60 {
		result := sample.Host(0, night, 2e5*(1-0.12*float64(night/40))*(1+0.01*random.NormFloat64()))
		result.Devices[0].DriverVersion = new(fmt.Sprint(1+night/40, ".0"))
		sample.Save(t, nights, fmt.Sprint(night, ".json"), result)
	}
	return fleet, nights
}

func TestPages(t *testing.T) {
	c, dir := startChromium(t), t.TempDir()
	const markup = `</td></svg><img src=x onerror="console.error(1)"><script>console.error(2)</script>`
	hostile := sample.Result(sample.Copy(markup, results.Pair{}, 1024, 1), sample.Copy(markup, results.Pair{}, 2048, 2), sample.Copy("h2d", results.Pair{}, 2048, 3))
	hostile.Devices[0].Name, hostile.Runs[0].Devices[0].Name, hostile.Runs[0].Kernel = markup, markup, new(markup)
	base := sample.Save(t, dir, "base.json", sample.Repeats(100, 101, 102, 103, 104, 105))
	next := sample.Save(t, dir, "new.json", sample.Repeats(80, 81, 82, 83, 84, 85))
	verdict := filepath.Join(dir, "verdict.json")
	if err := os.WriteFile(verdict, []byte(`{"verdict":"fail","checks":[{"name":"count","status":"fail","detail":"9 of 10"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	made := func(code int, args string) string {
		return filepath.Join(programs.Gpuspin(t, code, nil, append(strings.Fields(args), "-o", "saved.json")...).Dir, "saved.json")
	}
	fleet, nights := fleetAndNights(t)
	for name, page := range map[string]struct {
		file string
		// want is in the order of the page.
		want []string
	}{
		"run":        {made(0, "run --backend cpu --duration 300ms"), []string{"OK", "not GPU figures", "Machine", "Latency percentiles", "Rate over time", "Workers"}},
		"sweep":      {made(1, "sweep --backend cpu -n 200 -t 1,2 --sync-every 1,10 --repeat 2 --expect devices==99"), []string{"FAILED", "Gates", "Machine", "Rate against threads", "Points"}},
		"copy":       {made(0, "copy --backend cpu --size 4K,64K"), []string{"OK", "Rate against size", "Copies"}},
		"collective": {made(0, "collective all-reduce --backend cpu -b 1K -e 64K -f 4"), []string{"OK", "Rate against size", "Time per operation", "Operations"}},
		"comparison": {made(1, "compare "+base+" "+next), []string{"FAIL", "REGRESSED", "Samples of rate"}},
		"fleet":      {fleet + "/new", []string{"NOT OK", "Failed hosts and outliers", "node12", "node41", "driver 0.9", "node07", "GPU 3", "Rate by host", "node41", "Groups"}},
		"upgrade":    {made(1, "compare "+fleet+"/base "+fleet+"/new"), []string{"FAIL", "Worst hosts", "node12", "MISSING", "node41", "REGRESSED", "All hosts"}},
		"trend":      {nights, []string{"SLOWER", "Steps", "driver 1.0 -> 2.0", "Rate by date"}},
		"verdict":    {verdict, []string{"FAIL", "count: 9 of 10", "Checks"}},
		"hostile":    {sample.Save(t, dir, "hostile.json", hostile), []string{markup, "Machine", markup, "Rate against size", markup}},
	} {
		text := checkPage(t, c, name, page.file)
		rest := text
		for _, want := range page.want {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Errorf("%s: no %q in its place in\n%s", name, want, text)
				break
			}
		}
	}
	files, err := filepath.Glob(*saved)
	if err != nil || *saved != "" && files == nil {
		t.Fatalf("-saved matches nothing: %v", err)
	}
	for _, file := range files {
		checkPage(t, c, "saved-"+strings.TrimSuffix(filepath.Base(file), ".json"), file)
	}
}

func TestTheBrowserSeesErrorsAndRequests(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	page := filepath.Join(t.TempDir(), "noisy.html")
	if err := os.WriteFile(page, []byte(`<img src="`+server.URL+`/a.png"><script>console.error("planted")</script>`), 0o600); err != nil {
		t.Fatal(err)
	}
	logged, requested := startChromium(t).open(page, 800, "light")
	if !strings.Contains(strings.Join(logged, ""), "planted") || len(requested) != 1 {
		t.Errorf("logged %q and asked for %q", logged, requested)
	}
}
