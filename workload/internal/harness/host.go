package harness

import (
	"bufio"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/results"
)

func describeHost() results.Host {
	host := results.Host{
		PID: os.Getpid(), Arch: runtime.GOARCH, CPUModel: cpuModel(), CPUs: runtime.NumCPU(),
		CPUQuota: cgroup.Quota(), Environment: recordedVariables(os.Environ()),
	}
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		host.Name, host.Kernel = unix.ByteSliceToString(system.Nodename[:]), unix.ByteSliceToString(system.Release[:])
	}
	return host
}

func cpuModel() *string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		// Arm gives a part number and no name.
		key, value, _ := strings.Cut(lines.Text(), ":")
		key = strings.TrimSpace(key)
		if key == "model name" || key == "CPU part" {
			return Known(strings.TrimSpace(value))
		}
	}
	return nil
}
