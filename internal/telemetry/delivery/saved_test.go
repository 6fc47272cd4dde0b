package delivery

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/results"
)

func FuzzReplaceTrace(f *testing.F) {
	f.Add(`{"version": 1, "trace": null, "from a later release": [{"trace": 1}]}`)
	f.Add("{\r\n\t\"runs\": [{\"trace\": {}}],\r\n\t\"status\": \"trace\"\r\n}\r\n")
	f.Add(`{"trace":{"id":"old"},"version":1,"trace":{"id":"repeated"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var want, got map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &want) != nil || len(want) == 0 {
			return // No result reads like this.
		}
		path := filepath.Join(t.TempDir(), "result.json")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if err := replaceTrace(path, &results.Trace{ID: "new"}); err != nil {
			t.Fatal(err)
		}
		after, _ := os.ReadFile(path)
		var trace results.Trace
		if json.Unmarshal(after, &got) != nil || json.Unmarshal(got["trace"], &trace) != nil || trace.ID != "new" {
			t.Fatalf("%q became %q", text, after)
		}
		want["trace"] = got["trace"]
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
