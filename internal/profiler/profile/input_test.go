package profile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

func sampleNamed(t testing.TB, name string) sample {
	all := samples(t)
	return all[slices.IndexFunc(all, func(s sample) bool { return s.name == name })]
}

// resave writes a CSV again as a spreadsheet would, with change applied to its rows.
func resave(t *testing.T, data []byte, comma rune, change func([][]string) [][]string) []byte {
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	w := csv.NewWriter(&out)
	w.Comma = comma
	if err := w.WriteAll(change(rows)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestWindowsAndSpreadsheets(t *testing.T) {
	same := func(rows [][]string) [][]string { return rows }
	for _, s := range samples(t) {
		if !slices.Contains([]string{"plain-full.csv", "rocprofv3-6.2.csv", "rocprofv3-markers.csv", "rocprof-v1.csv", "ncu-raw.csv"}, s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			crlf := bytes.ReplaceAll(s.data, []byte("\n"), []byte("\r\n"))
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
			for name, data := range map[string][]byte{
				"BOM": append([]byte("\ufeff"), s.data...), "CRLF": crlf, "UTF-16LE": little, "UTF-16BE": packed(big),
				"CR":               bytes.ReplaceAll(s.data, []byte("\n"), []byte("\r")),
				"no last newline":  bytes.TrimSpace(s.data),
				"tabs":             resave(t, s.data, '\t', same),
				"semicolons":       append([]byte("sep=;\n"), resave(t, s.data, ';', same)...),
				"repeated header":  slices.Concat(s.data, s.data[:bytes.IndexByte(s.data, '\n')+1]),
				"title and blanks": slices.Concat([]byte("Kernel names, run 3,,\n,,,\n\n"), bytes.ReplaceAll(s.data, []byte("\n"), []byte("\n\n,,,\n"))),
				"other case and order": resave(t, s.data, ',', func(rows [][]string) [][]string {
					for i, title := range rows[0] {
						rows[0][i] = " " + strings.ToUpper(strings.ReplaceAll(title, "_", " "))
					}
					for _, row := range rows {
						slices.Reverse(row)
					}
					return rows
				}),
			} {
				s.check(t, name, data)
			}
		})
	}
}

func TestTypedNumbers(t *testing.T) {
	for _, test := range []struct {
		text         string
		shift        int
		decimalComma bool
		want         int64
	}{
		{"1,234", 0, false, 1234}, {"1,234", 0, true, 1234}, {"1.234", 0, true, 1234}, {"1.234.567", 0, false, 1234567},
		{"1 234\u00a0567", 0, true, 1234567}, {"12.0", 0, false, 12}, {"12,0", 0, true, 12}, {"1.5e3", 0, false, 1500},
		{"1.234", 3, false, 1234}, {"1,234", 3, true, 1234}, {"1,234", 3, false, 1234000}, {"1.234,5", 3, true, 1234500},
		{"0.001", 3, true, 1}, {"-5", 0, false, -5}, {"1.700000000000000123e18", 0, false, 1700000000000000123},
	} {
		if got, _, err := typed(test.text, test.shift, test.decimalComma); err != nil || got != known(test.want) {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
}

func TestTimesThatASpreadsheetRounded(t *testing.T) {
	got, listing, err := readAll(t, save(t, t.TempDir(), "t.csv", []byte("name;start_ns;end_ns\nk;1,70E+18;1,70E+18\n")))
	if notes := fmt.Sprint(listing.AllNotes()); err != nil || !slices.Equal(got, []string{`kernel "k"`}) || !strings.Contains(notes, "spreadsheet") {
		t.Errorf("%q, %s, %v", got, notes, err)
	}
}

func wantRefused(t *testing.T, data []byte, says string) {
	t.Helper()
	_, err := Summarize(t.Context(), []string{save(t, t.TempDir(), "bad", data)})
	if exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), "bad") || !strings.Contains(err.Error(), says) {
		t.Errorf("%.60q gave %v, want exit 2, the file's name and %q", data, err, says)
	}
}

func TestBadInputNamesThePlace(t *testing.T) {
	const header = "name,start_ns,end_ns\n"
	for text, says := range map[string]string{
		"":                                              "is empty",
		"hello\nworld\n":                                "lines 1 to 2",
		"name,start,end\nk,1,2\n":                       "line 1 lacks start_ns and end_ns",
		"name,start_ns,end_ns,End_Ns\nk,1,2,3\n":        `two columns are named "end_ns"`,
		header + "k,1,2\nk,soon,2\n":                    `line 3: start_ns "soon" is not a number`,
		header + "k,1,2\nTotal,1,2\n":                   "line 3: a row of totals",
		header + "k,,2\n":                               `line 2: start_ns "" is not a number`,
		header + "k,1,000,2,000\n":                      "line 2: the row has 5 cells and the header has 3",
		header + "k,1\nk,1,2\n":                         "line 2: the row has 2 cells",
		header + "k,1,2\nk,100":                         "line 3: the file is cut off",
		header + "k,1,2\nk,1000,10":                     "line 3: the file is cut off",
		header + "k,1,2\n\"k(int,\nint":                 "line 3: the file is cut off inside a quoted cell",
		"kind," + header + "span,k,1,2\n":               `line 2: kind "span" is not kernel`,
		"kind," + header + "call,,1,2\n":                "must name the function",
		"kind,count," + header + ",,k,1,2\n":            "must have a row of kind dropped",
		"n\x00a\x00m\x00e\x00":                          "UTF-16 without a byte order mark",
		"PK\x03\x04":                                    "save the sheet as CSV",
		`{"version": 1, "runs": []}`:                    "this is a gpuspin result",
		`{"traceEvents": [{"ph": X}]}`:                  "invalid JSON at byte 24, in line 1",
		"{\"traceEvents\": [\n{},\n {\"ph\": X},\n{}]}": "in line 3: invalid character 'X' at start of value, near `{\"ph\": X},`",
		`{"traceEvents": []} {"traceEvents":[]}`:        "a second JSON document",
		"Name,Calls,TotalDurationNs\nk,1,2\n":           "lists no dispatch",
	} {
		wantRefused(t, []byte(text), says)
	}
	wantRefused(t, makeDatabase(t, "CREATE TABLE people (name)"), "neither nsys's nor rocpd's tables")
}

// A cut at a row's end leaves a shorter CSV, and one in a row's last number gives
// a warning. No other cut goes unnoticed.
func TestCutOffFiles(t *testing.T) {
	dir := t.TempDir()
	for _, s := range samples(t) {
		isCSV := strings.HasSuffix(s.name, ".csv")
		whole := s.data
		if !strings.HasSuffix(s.name, ".sql") {
			whole = bytes.TrimSpace(whole)
		}
		for size := 1; size < len(whole); size += 1 + len(whole)/40 {
			got, listing, err := readAll(t, save(t, dir, "cut", whole[:size]))
			warned := strings.Contains(fmt.Sprint(listing.AllNotes()), "may be cut off")
			wrong := slices.DeleteFunc(got, func(record string) bool { return slices.Contains(s.want, record) })
			if err == nil && (!isCSV || len(wrong) > 0 && !warned && !strings.HasPrefix(s.name, "ncu")) || err != nil && exit.Of(err) != exit.Usage {
				t.Errorf("%s cut at %d: %v, %q", s.name, size, err, wrong)
			}
		}
		zipped := packed(s.data)
		wantRefused(t, zipped[:len(zipped)-3], "the gzip stream is cut off")
	}
}

func TestLimits(t *testing.T) {
	const header = "name,start_ns,end_ns\n"
	long := strings.Repeat("x", maxValueBytes*2+1)
	wantRefused(t, []byte(header+long[:maxLineBytes+1]), "line 2: past the limit of 1 MiB")
	wantRefused(t, []byte(long[:maxLineBytes+1]), "limit of 1 MiB")
	wantRefused(t, []byte(header+`"`+strings.Repeat("\n", 1000)), "a quote is not closed within the limit")
	wantRefused(t, []byte(`{"traceEvents":[{"name":"`+long+`"}]}`), "limit of 8 MiB")
	wantRefused(t, []byte(`{"traceEvents":`+strings.Repeat("[", 20_000)), "max depth")
	wantRefused(t, []byte("ID0,Kernel Name,Invocations\n0,k,999999999999\n"), "invocations")
	megabyte := packed([]byte(strings.Repeat(long[:1<<19]+",1,2\n", 2)))
	wantRefused(t, slices.Concat(packed([]byte(header)), bytes.Repeat(megabyte, 20)), "300 times its size")
}

func TestFolder(t *testing.T) {
	dir := t.TempDir()
	put := func(name, from string) []string {
		s := sampleNamed(t, from)
		save(t, dir, name, s.data)
		return s.want
	}
	// One session in two formats, another in several files, and what is no trace.
	want := put("host/1_results.db", "rocpd.sql")
	put("host/1_results.json", "rocprofv3.json")
	put("host/1_kernel_trace.csv", "rocprofv3-6.2.csv")
	want = slices.Concat(want, put("host/2_kernel_trace.csv", "rocprofv3-6.2.csv"), put("host/2_marker_api_trace.csv", "rocprofv3-markers.csv"))
	put("host/2_counter_collection.csv", "rocprofv3-counters.csv")
	agents := save(t, dir, "host/2_agent_info.csv", []byte("Node_Id,Agent_Type,Name\n0,CPU,x\n"))
	save(t, dir, "host/2_kernel_trace.csv.gz", packed(sampleNamed(t, "rocprofv3-6.2.csv").data))
	save(t, dir, "log.txt", []byte("[info] started\n"))
	save(t, dir, "result.json", []byte(`{"version": 1, "runs": []}`))
	save(t, dir, "empty", nil)
	if err := errors.Join(unix.Mkfifo(filepath.Join(dir, "pipe"), 0o666), os.Symlink(dir, filepath.Join(dir, "loop"))); err != nil {
		t.Fatal(err)
	}
	slices.Sort(want)
	glob, _ := filepath.Glob(filepath.Join(dir, "host", "*[^z]"))
	for _, paths := range [][]string{{dir}, {dir, dir}, glob} {
		got, listing, err := readAll(t, paths...)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || len(listing.Missing) > 0 {
			t.Errorf("%q: %v, %v\n%s", paths, err, listing.Missing, diff)
		}
	}
	if _, _, err := readAll(t, agents); exit.Of(err) != exit.Usage {
		t.Errorf("a side table alone gave %v", err)
	}

	cut := sampleNamed(t, "kineto.json").data
	save(t, dir, "cut.json", cut[:len(cut)/2])
	if _, _, err := readAll(t, dir); exit.Of(err) != exit.Usage {
		t.Errorf("a cut-off trace in the folder gave %v", err)
	}

	reports := filepath.Dir(save(t, t.TempDir(), "r.nsys-rep", []byte("NVIDIA\x00")))
	if _, listing, _ := readAll(t, reports); !strings.Contains(fmt.Sprint(listing.Missing), "nsys export") {
		t.Errorf("a report alone gave %q", listing.Missing)
	}
}

func TestADatabaseIsLeftAsItWas(t *testing.T) {
	dir, scratch := t.TempDir(), t.TempDir()
	data := makeDatabase(t, "PRAGMA journal_mode = WAL; CREATE TABLE StringIds (id, value)")
	t.Setenv("TMPDIR", scratch)
	if _, _, err := readAll(t, save(t, dir, "a.sqlite", data), save(t, dir, "b.sqlite.gz", packed(data))); err != nil {
		t.Fatal(err)
	}
	after, _ := os.ReadFile(filepath.Join(dir, "a.sqlite"))
	beside, _ := os.ReadDir(dir)
	left, _ := os.ReadDir(scratch)
	if !bytes.Equal(after, data) || len(beside) != 2 || len(left) != 0 {
		t.Errorf("changed: %t, beside it: %v, temporary: %v", !bytes.Equal(after, data), beside, left)
	}
}

func TestPipe(t *testing.T) {
	for _, name := range []string{"kineto.json", "nsys.sql"} {
		s, path := sampleNamed(t, name), filepath.Join(t.TempDir(), "pipe")
		if err := unix.Mkfifo(path, 0o666); err != nil {
			t.Fatal(err)
		}
		written := make(chan error)
		go func() { written <- os.WriteFile(path, packed(s.data), 0) }()
		got, _, err := readAll(t, path)
		if diff := cmp.Diff(s.want, got); errors.Join(err, <-written) != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

func fuzzSamples(f *testing.F, suffix string) {
	for _, s := range samples(f) {
		if strings.HasSuffix(s.name, suffix) {
			f.Add(s.data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Summarize(t.Context(), []string{save(t, t.TempDir(), "trace", data)})
		if err != nil && exit.Of(err) != exit.Usage {
			t.Errorf("exit %d for %v", exit.Of(err), err)
		}
	})
}

func FuzzCSV(f *testing.F)      { fuzzSamples(f, ".csv") }
func FuzzJSON(f *testing.F)     { fuzzSamples(f, ".json") }
func FuzzDatabase(f *testing.F) { fuzzSamples(f, ".sql") }

// Whatever encoding/csv writes as a name comes back the same.
func FuzzQuotedNames(f *testing.F) {
	for _, name := range []string{`a","b`, "a,1,2\nb", `"`, "a\",1,2\n\"b", ">,"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if strings.ContainsAny(name, "\r\x00") || strings.TrimSpace(name) != name || strings.Count(name, "\n") > 100 {
			return
		}
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll([][]string{{"name", "start_ns", "end_ns"}, {name, "1", "2"}}); err != nil {
			t.Fatal(err)
		}
		got, _, err := readAll(t, save(t, t.TempDir(), "t.csv", text.Bytes()))
		if want := []string{fmt.Sprintf("kernel %q at 1 for 1", name)}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
