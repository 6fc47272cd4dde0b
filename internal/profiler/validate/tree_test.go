package validate

import (
	"testing"
	"time"
)

// A process chooses its own name, and must not pose as another's child with it.
func FuzzProcessName(f *testing.F) {
	for _, name := range []string{"nsys", "", "a) R 1 (b", "two\nlines", ") S 9 9 9 9 9 9 9 9 9 9 9 9 9 9"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parseMember(7, []byte(name))
		got, ok := parseMember(7, []byte("7 ("+name+") S 3 7 7 0 -1 4194304 88 0 0 0 1 20 300 4000 20 0 1 0 5555\n"))
		if want := (member{7, 3, 43210 * time.Millisecond}); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
