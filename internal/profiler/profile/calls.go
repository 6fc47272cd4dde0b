package profile

import "strings"

// Role is what a call to the runtime or the driver does.
type Role uint8

// The roles of a [Call].
const (
	OtherCall Role = iota
	// Launch starts one kernel, unless its stream is being captured into a graph.
	Launch
	GraphLaunch
	// CopyCall starts one copy.
	CopyCall
	// Sync waits for an event, a stream or a device.
	Sync
	BeginCapture
	EndCapture
)

// RoleOf tells a call's role from the name of its function, in CUDA's driver or
// runtime or in HIP. Suffixes such as Ex, _ptsz, _spt and _v7000 make no difference.
func RoleOf(function string) Role {
	name := strings.ToLower(function)
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case has("graphlaunch"):
		return GraphLaunch
	case has("graph") && !has("capture"):
		// Calls that build a graph have the names of what their nodes do.
		return OtherCall
	case has("launch") && (has("kernel") || has("grid") || has("byptr")):
		return Launch
	case has("memcpy"):
		return CopyCall
	case has("synchronize") && (has("event") || has("stream") || has("device") || has("ctx") || has("thread")):
		return Sync
	case has("begincapture"):
		return BeginCapture
	case has("endcapture"):
		return EndCapture
	}
	return OtherCall
}

// A roleCache spares RoleOf for the few functions that millions of calls share.
type roleCache map[string]Role

func (c *roleCache) of(function string) Role {
	role, ok := (*c)[function]
	if !ok {
		const most = 4096
		if len(*c) == 0 || len(*c) == most {
			*c = roleCache{}
		}
		role = RoleOf(function)
		(*c)[function] = role
	}
	return role
}
