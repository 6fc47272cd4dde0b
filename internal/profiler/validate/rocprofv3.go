package validate

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/system/backend"
)

// rocprofv3 wraps a program's handlers for SIGINT and SIGTERM, and ends the
// process before it has written a result or a trace. Either of these stops that.
const (
	signalsFlag     = "--disable-signal-handlers"
	signalsVariable = "ROCPROF_SIGNAL_HANDLERS"
)

func rocprofv3() tool {
	return tool{
		backend: backend.HIP.Name, cost: tracerCost, tail: []string{"--"},
		options: []option{{name: "--kernel-trace"}, {"--output-file", "trace_%pid%", []string{"-o"}}},
		markers: option{name: "--marker-trace"},
		calls:   option{name: "--hip-runtime-trace"},
		copies:  option{name: "--memory-copy-trace"},
		output:  option{"--output-directory", "", []string{"-d"}},
		places:  func() []string { return append(under("ROCM_PATH", "bin"), "/opt/rocm/bin", "/opt/rocm-*/bin") },
		adapt:   adaptToRocprofv3,
	}
}

// adaptToRocprofv3 goes by the release's own help, since a build from source has
// no ROCm version, and releases before 7.0 cannot print one.
func adaptToRocprofv3(t *tool, path string, args []string) {
	help := ask(path, "--help")
	// Every release writes CSV, and those that have rocpd deprecate it.
	format := option{"--output-format", "csv", []string{"-f"}}
	if bytes.Contains(help, []byte("rocpd")) {
		format.value = "rocpd"
	}
	t.options = append(t.options, format)
	switch {
	case os.Getenv(signalsVariable) != "":
	case bytes.Contains(help, []byte(signalsFlag)):
		t.options = append(t.options, option{name: signalsFlag})
	default:
		t.env = []string{signalsVariable + "=0"}
	}
	t.libraries = filepath.Join(rocmRoot(path, args), "lib")
}

// rocmRoot is the ROCm whose libraries rocprofv3 adds to the loader's path.
func rocmRoot(path string, args []string) string {
	const flag = "--rocm-root"
	for i, arg := range args {
		if root, ok := strings.CutPrefix(arg, flag+"="); ok {
			return root
		}
		if arg == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return filepath.Dir(filepath.Dir(path))
}

// SignalWarning is for a workload that a user runs under rocprofv3 by hand. It
// is empty unless rocprofv3 would take this process's signals.
func SignalWarning() string {
	off := slices.Contains([]string{"0", "false", "off", "no"}, strings.ToLower(os.Getenv(signalsVariable)))
	if off || !strings.Contains(os.Getenv("ROCP_TOOL_LIBRARIES"), "librocprofiler-sdk-tool") {
		return ""
	}
	return "under rocprofv3, Ctrl-C or SIGTERM can leave no result and no trace: give it " + signalsFlag + ", or set " + signalsVariable + "=0"
}
