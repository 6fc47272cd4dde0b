package quantity

import "testing"

func TestPlural(t *testing.T) {
	for want, got := range map[string]string{
		"1 copy": Plural(1, "copy"), "2 copies": Plural(2, "copy"), "0 ranks": Plural(0, "rank"),
		"1,024 processes": Plural(1024, "process"), "3 dispatches": Plural(3, "dispatch"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
