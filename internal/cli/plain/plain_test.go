package plain

import "testing"

func TestNamesStayText(t *testing.T) {
	if got, want := Line("k<é>\x1b[2J\n\u202e"), `k<é>\x1b[2J\n\u202e`; got != want {
		t.Errorf("Line = %s, want %s", got, want)
	}
	for _, c := range []struct{ name, want string }{{"=1+1", "'=1+1"}, {" @x", "' @x"}, {"\t=1", `\t=1`}, {"a=b", "a=b"}, {"", ""}} {
		if got := Cell(c.name); got != c.want {
			t.Errorf("Cell(%q) = %q, want %q", c.name, got, c.want)
		}
	}
}
