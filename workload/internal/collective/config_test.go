package collective

import "testing"

func FuzzShape(f *testing.F) {
	for _, seed := range []string{"", "3,224,224", "1e6,1e6,1e6", "0", "4,", "-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, shape string) {
		if length, err := rowLength(shape); err == nil && (length < 1 || length > maxRowLength) {
			t.Errorf("%q has rows of %d", shape, length)
		}
	})
}
