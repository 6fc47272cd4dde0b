package sweep

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/workload"
)

// Args turns options and a config back into flags, each as --name=value. Rerun
// lines and child processes all get theirs here. It gives the options that are
// not at their default, and then the config's value on each of the axes.
func Args[C comparable](options workload.Options, config C, axes []Axis[C]) []string {
	var devices []string
	for _, device := range options.Devices {
		devices = append(devices, strconv.Itoa(device))
	}
	var flags Flags
	flags.Add("backend", options.Backend, backend.Auto)
	flags.Add("devices", strings.Join(devices, ","))
	flags.Add("repeat", strconv.Itoa(options.Repeat), "0", "1")
	flags.Add("stall-timeout", options.StallTimeout.String(), "0s", "1m0s")
	flags.Add("bind", options.Bind, "none")
	for _, axis := range axes {
		flags.Add(axis.Flag, axis.Text(config))
	}
	return flags
}

// Flags is a command line that is being built.
type Flags []string

// Add appends --name=value, unless the value is empty or one of the defaults.
func (f *Flags) Add(name, value string, defaults ...string) {
	if value != "" && !slices.Contains(defaults, value) {
		*f = append(*f, "--"+name+"="+value)
	}
}
