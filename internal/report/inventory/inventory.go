// Package inventory is what `gpuspin devices` prints.
package inventory

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/plain"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/results"
)

// Inventory is what a machine offers.
type Inventory struct {
	// Backend and Devices are what a run with the same flags would use.
	Backend  *string          `json:"backend"`
	Devices  []results.Device `json:"devices"`
	Backends []Backend        `json:"backends"`
}

// Backend has either devices or an error, which holds the cure.
type Backend struct {
	Name      string           `json:"name"`
	Error     *string          `json:"error"`
	Devices   []results.Device `json:"devices"`
	Libraries []Library        `json:"libraries"`
}

// Library is an optional library. It has either what was found or an error.
type Library struct {
	Purpose string  `json:"purpose"`
	Found   *string `json:"found"`
	Error   *string `json:"error"`
}

// AddLibrary notes the outcome of looking for one.
func (b *Backend) AddLibrary(purpose, found string, err error) {
	library := Library{Purpose: purpose, Found: &found}
	if err != nil {
		library.Found, library.Error = nil, new(setting.ForCommandLine(err))
	}
	b.Libraries = append(b.Libraries, library)
}

// Write prints the inventory for a person.
func (v Inventory) Write(w io.Writer) {
	line := func(indent int, text string) {
		const columns = 100
		row := strings.Repeat("  ", indent)
		for i, word := range strings.Fields(plain.Line(strings.ReplaceAll(text, "\n", " "))) {
			if i > 0 && len(row)+len(word) > columns {
				fmt.Fprintln(w, strings.TrimRight(row, " "))
				row = strings.Repeat("  ", indent+1)
			}
			row += word + " "
		}
		fmt.Fprintln(w, strings.TrimRight(row, " "))
	}
	for _, backend := range v.Backends {
		if backend.Error != nil {
			line(0, backend.Name+": not available")
			line(1, *backend.Error)
			continue
		}
		line(0, backend.Name+": "+backend.headline(v.Backend != nil && *v.Backend == backend.Name))
		for _, library := range backend.Libraries {
			if library.Found != nil {
				line(1, library.Purpose+" library: "+*library.Found)
			} else {
				line(1, library.Purpose+" library: "+*library.Error)
			}
		}
		for _, device := range backend.Devices {
			line(1, fmt.Sprintf("device %d: %s, %s, %d multiprocessors, %.1f GiB", device.Index, device.Name,
				device.Architecture, device.Multiprocessors, float64(device.MemoryBytes)/(1<<30)))
			for _, text := range backend.topology(device) {
				line(2, text)
			}
		}
	}
}

func (b Backend) headline(chosen bool) string {
	text := "stands in for a GPU, to try the tool anywhere"
	if first := b.Devices[0]; first.Library != nil {
		text = "version " + quantity.OrUnknown(first.RuntimeVersion) + ", from " + *first.Library
	}
	if chosen {
		text += " (in use)"
	}
	return text
}

func (b Backend) topology(d results.Device) []string {
	if d.PCIBusID == nil {
		return nil
	}
	pcie := "unknown"
	if p := d.PCIe; p != nil {
		pcie = fmt.Sprintf("%s (highest %s)", pcieMode(p.Generation, p.Width), pcieMode(p.MaxGeneration, p.MaxWidth))
	}
	lines := []string{
		fmt.Sprintf("at %s, NUMA node %s, driver %s", *d.PCIBusID, quantity.OrUnknown(d.NUMANode), quantity.OrUnknown(d.DriverVersion)),
		"PCIe " + pcie,
	}
	switch {
	case d.Links == nil:
		return append(lines, "links unknown")
	case len(d.Links) == 0:
		return append(lines, "links none")
	}
	var ends []string
	links := map[string][]string{}
	for _, link := range d.Links {
		end := b.farEnd(link)
		if link.GigabytesPerSecond != nil {
			end += fmt.Sprintf(", %.3g GB/s each", *link.GigabytesPerSecond)
		}
		if links[end] == nil {
			ends = append(ends, end)
		}
		links[end] = append(links[end], strconv.Itoa(link.Index))
	}
	for _, end := range ends {
		lines = append(lines, fmt.Sprintf("%s %s to %s", d.Links[0].Kind, strings.Join(links[end], ","), end))
	}
	return lines
}

func pcieMode(generation, width *int) string {
	if width == nil {
		return "gen " + quantity.OrUnknown(generation) + ", width unknown"
	}
	return fmt.Sprintf("gen %s x%d", quantity.OrUnknown(generation), *width)
}

func (b Backend) farEnd(link results.Link) string {
	if link.Remote == nil && link.RemoteKind != nil {
		return "a " + *link.RemoteKind
	}
	if link.Remote == nil {
		return "an unknown end"
	}
	if i := slices.IndexFunc(b.Devices, func(d results.Device) bool { return d.PCIBusID != nil && *d.PCIBusID == *link.Remote }); i >= 0 {
		return fmt.Sprintf("device %d (%s)", b.Devices[i].Index, *link.Remote)
	}
	return *link.Remote
}
