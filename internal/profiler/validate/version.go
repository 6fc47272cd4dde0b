package validate

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"time"
)

// dottedVersion finds the first number such as 2025.3.1.90 in a program's answer to --version.
var dottedVersion = regexp.MustCompile(`\b(\d+(?:\.\d+)+)`)

// ask returns what a profiler prints for an option such as --version, or nothing if it fails.
func ask(path, option string) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	question := exec.CommandContext(ctx, path, option)
	question.WaitDelay = time.Second
	answer, err := question.Output()
	if err != nil {
		return nil
	}
	return answer
}

// version starts the profiler to ask it. It is nil if that gives no answer.
func (p *Profiler) version() *string {
	if p.program == "" {
		return nil
	}
	return versionIn(ask(p.program, "--version"), dottedVersion)
}

// versionIn returns the pattern's first group, or nil.
func versionIn(text []byte, pattern *regexp.Regexp) *string {
	match := pattern.FindSubmatch(text)
	if match == nil {
		return nil
	}
	return new(string(match[1]))
}

// announced reads the version that a built-in profiler prints when it starts.
func announced(log string, pattern *regexp.Regexp) *string {
	file, err := os.Open(log)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	return versionIn(head, pattern)
}
