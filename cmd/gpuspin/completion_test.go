package main

import (
	"io"
	"strings"
	"testing"
)

func FuzzCompletion(f *testing.F) {
	for _, seed := range []string{"run --wait ", "report --format=", "sweep --expect rate>1,dev", "-", "collective all -", "run -t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := append([]string{"__complete", "--"}, strings.Split(line, " ")...)
		if err := execute(t.Context(), &console{stdout: io.Discard, stderr: io.Discard}, args); err != nil {
			t.Error(err)
		}
	})
}
