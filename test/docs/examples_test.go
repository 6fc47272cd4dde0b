package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// runExamples runs a page's sh blocks in order in one folder, up to the first that fails.
func runExamples(t *testing.T, p page) error {
	dir := t.TempDir()
	// A guide may read the traces that come with a clone.
	if err := os.Symlink(filepath.Join(programs.Root, "test"), filepath.Join(dir, "test")); err != nil {
		return err
	}
	env := []string{"GPUSPIN_BACKEND=cpu", "PATH=" + filepath.Dir(programs.Path(t, "gpuspin")) + ":" + os.Getenv("PATH")}
	for _, example := range p.examples {
		cmd := programs.Command(t, env, "bash", "-euo", "pipefail", "-c", example)
		cmd.Dir = dir
		if outcome := programs.Try(t, cmd); outcome.Code != 0 {
			return fmt.Errorf("exit %d from\n%s\n%.2000s\n%.2000s", outcome.Code, example, outcome.Stdout, outcome.Stderr)
		}
	}
	return nil
}

func TestExamples(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		if err := runExamples(t, p); err != nil {
			t.Error(err)
		}
	})
}

func TestAFailingExampleIsCaught(t *testing.T) {
	p := parsePage("", []byte("```sh\necho kept > file\n```\n```console\nexit 9\n```\n- item\n  ```sh\n  cat file\n  gpuspin --typo | cat\n  true\n  ```\n"))
	if err := runExamples(t, p); err == nil || !strings.HasPrefix(err.Error(), "exit 2") || !strings.Contains(err.Error(), "kept") {
		t.Error(err)
	}
}
