package suite

import (
	"os"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/system/launcher"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
)

// ChildEnvironment is for a process of gpuspin that this one starts. The child
// must not see the given variables, send spans of its own, or take itself for
// this rank of a job.
func ChildEnvironment(without []string) []string {
	hidden := map[string]bool{}
	for _, name := range without {
		hidden[name] = true
	}
	// Given an empty environment, these ask for each variable that marks a launcher.
	hide := func(name string) string {
		hidden[name] = true
		return ""
	}
	_, _ = launcher.Detect(hide)
	launcher.OffersMPI(hide)

	var added []string
	if otlp.Traces.EnabledByEnvironment() {
		hidden["OTEL_TRACES_EXPORTER"], added = true, []string{"OTEL_TRACES_EXPORTER=none"}
	}
	return append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return hidden[name]
	}), added...)
}
