package model

import (
	"errors"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/test/programs"
)

// lines turns "a; b" into the lines of a program that has a few objects already.
func lines(text string) string {
	const objects = "load k kernel; load loop counter loops; stream a; stream b; event e; host-buffer h 8; device-buffer d 8; graph g; node n g k; "
	return strings.ReplaceAll(objects+text, "; ", "\n")
}

func every(t testing.TB) *File {
	t.Helper()
	file, err := Read("testdata/every.txt")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSampleHasEveryOperationAndFeature(t *testing.T) {
	file := every(t)
	for _, code := range program.Codes() {
		if !file.Program.Has(code) {
			t.Errorf("it has no %s", code)
		}
	}
	if got := file.Program.Features(); got != program.AllFeatures {
		t.Errorf("it lacks %s", program.AllFeatures&^got)
	}
	// There are 6 launches, replays of 2, 1, 2 and 8 kernels, and 3 launches on each of 2 threads.
	if got := file.Plan.Count(KernelRun); got != 25 {
		t.Errorf("it runs %d kernels", got)
	}
}

// The line to blame begins with "!". What stands in brackets makes the program legal.
var illegal = []struct{ text, reason string }{
	{"[stream c; ]!launch k c", "there is no stream called c here"},
	{"!launch k e", "e is a name for an event, where a stream is needed"},
	{"!stream k", "the name k is taken by line 1"},
	{"!stream default", "the name of a stream that every program has"},
	{"repeat 2; stream c; end; !sync c", "there is no stream or event called c"},
	{"destroy a; !sync a", "a is gone since line 10"},
	{"!destroy per-thread", "cannot be destroyed"},
	{"!stream c partition=1 blocking", "takes no other option"},
	{"[record e a; ]!wait b e", "e has not been recorded"},
	{"[record e a; ]!sync e", "e has not been recorded"},

	{"load j other; launch j a; [sync a; ]!unload j", "j may still be running"},
	{"[destroy g; ]!unload k", "g has had a node with k"},
	{"instantiate x g; destroy g; [destroy x; ]!unload k", "x has had a node with k"},
	{"!load j other args=0 loops", "needs arguments"},
	{"load j other args=0; !launch j a spin=1us", "j takes no argument"},
	{"!launch loop a", "nothing else may use one"},
	{"!while w g 2 k", "loaded with `loops`"},
	{"!launch k a grid=5 cooperative", "at most 4 blocks"},
	{"stream c partition=1; !launch k c cooperative", "or run on a partition"},

	{"!host-buffer odd 6", "a multiple of 4"},
	{"host-buffer i 8; !copy i h a", "at least one is on the device"},
	{"device-buffer big 12; !copy big h a", "differ in size"},
	{"!memset h 1 a", "h is not on the device"},
	{"!check d", "d is not on the host"},
	{"!callback a reads=d", "d is not on the host"},
	{"[memset d 1 a; ]!launch k a reads=d", "before anything is written"},
	{"copy d h a; [record e a; wait b e; ]!launch k b reads=d", "may read d while it is being written"},
	{"copy d h a; sync a; launch k a reads=d; [sync a; ]!memset d 1 b", "may write d while it is in use"},
	{"memset d 1 a; copy h d a; [sync a; ]!check h", "may read h while"},
	{"stream c[ blocking]; memset d 1 default; !launch k c reads=d", "may read d while"},

	{"thread t; launch k a; end; [join t; ]!launch k a", "another thread may be using a"},
	{"thread t copies=2; !sync a; end", "another thread may be using a"},
	{"thread t; end; thread u; !join t; end", "only the thread that started it"},
	{"thread t; pause; end; [join t; ]!resume", "another thread may pause or resume"},
	{"pause; [resume; ]!pause", "must take turns"},
	{"push x; repeat 2; !pop; end; pop", "this block has pushed no range"},
	{"!push x[; pop]", "still open"},
	{"!begin-range r x[; end-range r]", "still open"},

	{"!begin-capture a[; end-capture c a]", "still open"},
	{"!begin-capture default", "cannot be captured"},
	{"!end-capture c a", "has begun no capture on a"},
	{"begin-capture a; !sync b; end-capture c a", "still in the capture of line 10"},
	{"begin-capture a; !launch k b; end-capture c a", "not part of the capture"},
	{"record e b; begin-capture a; !wait a e; end-capture c a", "not recorded in this capture"},
	{"begin-capture a; record e a; end-capture c a; !wait b e", "other than in a capture"},
	{"begin-capture a; record e a; wait b e; launch k b; [record e b; wait a e; ]!end-capture c a", "a has not waited for the end of b"},

	{"graph f; !empty m f after=n", "n is in another graph"},
	{"!child c g g", "is not the graph itself"},
	{"if i g 1; !clone c g", "cannot be cloned"},
	{"if i g 1; instantiate x g; !instantiate y g", "only once"},
	{"begin-capture a; callback a; end-capture c a; if i g 1; !child m i c", "cannot hold a host function"},
	{"instantiate x g; destroy g; !disable x n", "its graph g is gone"},
	{"instantiate x g; node m g k; !disable x m", "x was not instantiated from a graph with m"},
	{"empty m g; !edit-node m k", "m is not a kernel node"},
	{"instantiate x g; graph f; [node m f k; ]!update x f", "with the same dependencies"},
}

func TestIllegalProgramsAreRefusedAtTheirLine(t *testing.T) {
	for _, c := range illegal {
		before, rest, curable := strings.Cut(c.text, "[")
		cure, after, _ := strings.Cut(rest, "]")
		marked := lines(before + after)
		line := strings.Count(marked[:strings.IndexByte(marked, '!')], "\n") + 1
		p, _, err := Parse(strings.ReplaceAll(marked, "!", ""))
		if got, ok := errors.AsType[*program.Error](err); !ok || got.Line != line || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %v, want line %d: %s", c.text, err, line, c.reason)
		}
		if _, _, err := Parse(strings.ReplaceAll(lines(before+cure+after), "!", "")); curable && err != nil {
			t.Errorf("%s: with its cure: %v", c.text, err)
		}
		pruned, _, err := Prune(p)
		if _, again := Build(pruned); err != nil || again != nil || pruned.Operations() < 9 {
			t.Errorf("%s: pruning gave %v, %v:\n%s", c.text, err, again, pruned)
		}
	}
}

func TestLimitsOfWhatAProgramExpandsTo(t *testing.T) {
	for text, want := range map[string]string{
		"repeat 100000; repeat 100000; sync a; end; end":                     "200000 operations",
		"while w g 1000 loop; instantiate x g; repeat 1000; replay x a; end": "400000 kernels, copies and waits",
		"repeat 5000; thread t; end; end":                                    "4096 threads",
		"thread t copies=64; thread u copies=64; thread v copies=64; thread w copies=64; thread x copies=64; end; end; end; end; end": "256 threads at one time",
		"repeat 2000; stream s; end":                                                  "1024 streams at one time",
		"repeat 300; device-buffer big 1048576; end":                                  "268435456 bytes of buffers",
		"repeat 5000; empty m g; end":                                                 "4096 nodes in a graph",
		"repeat 5000; graph f; while w f 1 loop; end":                                 "4096 while nodes",
		"repeat 4000; empty m g; end; repeat 100000; instantiate x g; destroy x; end": "nodes in all clones",
	} {
		p, _, err := Parse(lines(text))
		if err == nil || !strings.Contains(err.Error(), "past the limit of ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
		if _, _, err := Prune(p); err == nil {
			t.Errorf("%s was pruned to fit", text)
		}
	}
}

func TestRepeatsOfNothingTakeNoTime(t *testing.T) {
	const depth = 5
	if _, _, err := Parse(strings.Repeat("repeat 100000\n", depth) + strings.Repeat("end\n", depth)); err != nil {
		t.Error(err)
	}
}

func TestReadNamesTheFileAndLine(t *testing.T) {
	path := programs.Save(t, "\ufeff# A title\r\n\r\nsync s\r\n")
	if _, err := Read(path); err == nil || err.Error() != path+":3: sync: there is no stream or event called s here" {
		t.Error(err)
	}
}

// Whatever parses can be pruned to a legal program, or is too large.
func FuzzPrune(f *testing.F) {
	f.Add(every(f).Text)
	for _, c := range illegal {
		f.Add(strings.NewReplacer("[", "", "]", "", "!", "").Replace(lines(c.text)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, _, _ := Parse(text)
		pruned, _, err := Prune(p)
		if err == nil {
			_, err = Build(pruned)
		}
		if err != nil && !strings.Contains(err.Error(), "past the limit") {
			t.Fatalf("%v\n%s", err, pruned)
		}
	})
}
