package smi

import (
	"slices"

	"github.com/gpuspin/gpuspin/results"
)

type pcieGeneration struct{ gigatransfers, coding float64 }

// From generation 6 the coding is the share of a flit that is not error correction.
var pcieGenerations = []pcieGeneration{
	{2.5, 8. / 10}, {5, 8. / 10}, {8, 128. / 130}, {16, 128. / 130}, {32, 128. / 130}, {64, 242. / 256}, {128, 242. / 256},
}

func generationOf(gigatransfers float64) *int {
	i := slices.IndexFunc(pcieGenerations, func(g pcieGeneration) bool { return g.gigatransfers == gigatransfers })
	if i < 0 {
		return nil
	}
	return new(i + 1)
}

// pcieRate is gigabytes a second in one direction, before packet overhead.
func pcieRate(generation, width *int) *float64 {
	const widest = 32
	if generation == nil || width == nil || *generation < 1 || *generation > len(pcieGenerations) || *width < 1 || *width > widest {
		return nil
	}
	g := pcieGenerations[*generation-1]
	return new(g.gigatransfers * g.coding * float64(*width) / 8)
}

// A Path is the way that copies take. Each field is nil when unknown.
type Path struct {
	// Link is the kind of link.
	Link *string
	// GigabytesPerSecond is its rate in one direction.
	GigabytesPerSecond *float64
}

// HostPath returns the way between a device and the host's memory. PCIe counts
// at its highest rate, so that a link which trained low shows as a low share.
func HostPath(device results.Device) Path {
	if path := pathOver(device, func(l results.Link) bool { return endsAt(l, remoteCPU) }); path.Link != nil {
		return path
	}
	if device.PCIe == nil || device.Integrated {
		return Path{}
	}
	return Path{new(PCIe), pcieRate(device.PCIe.MaxGeneration, device.PCIe.MaxWidth)}
}

// PeerPath returns the way between two devices.
func PeerPath(from, to results.Device) Path {
	if sameCard(from.PCIBusID, to.PCIBusID) {
		return Path{}
	}
	if direct := pathOver(from, func(l results.Link) bool { return sameCard(l.Remote, to.PCIBusID) }); direct.Link != nil {
		return direct
	}
	switched := func(l results.Link) bool { return endsAt(l, remoteSwitch) }
	if out, in := pathOver(from, switched), pathOver(to, switched); out.Link != nil && in.Link != nil {
		return slower(out, in)
	}
	// With links at both ends, copies may pass through a third GPU.
	unlinked := func(d results.Device) bool { return d.Links != nil && len(d.Links) == 0 }
	if out, in := HostPath(from), HostPath(to); out.Link != nil && in.Link != nil && (unlinked(from) || unlinked(to)) {
		return slower(out, in)
	}
	return Path{}
}

func endsAt(link results.Link, kind string) bool {
	return link.RemoteKind != nil && *link.RemoteKind == kind
}

// pathOver adds up the chosen links.
func pathOver(device results.Device, chosen func(results.Link) bool) Path {
	var path Path
	sum, complete := 0.0, true
	for _, link := range device.Links {
		if !chosen(link) {
			continue
		}
		path.Link = &link.Kind
		complete = complete && link.GigabytesPerSecond != nil
		if complete {
			sum += *link.GigabytesPerSecond
		}
	}
	if path.Link != nil && complete {
		path.GigabytesPerSecond = &sum
	}
	return path
}

func slower(a, b Path) Path {
	if a.GigabytesPerSecond == nil || b.GigabytesPerSecond != nil && *a.GigabytesPerSecond < *b.GigabytesPerSecond {
		return a
	}
	return b
}
