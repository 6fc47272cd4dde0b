package results

// Hardware is what sysfs and the vendor's management library add to a Device.
type Hardware struct {
	// UUID names the GPU wherever it is plugged in.
	UUID          *string `json:"uuid"`
	DriverVersion *string `json:"driver_version"`
	NUMANode      *int    `json:"numa_node"`
	PCIe          *PCIe   `json:"pcie"`
	// Links is empty for a device with none, and nil when they are unknown.
	Links []Link `json:"links"`
}

// PCIe is a device's link to the host. An idle GPU may drop to a lower
// generation.
type PCIe struct {
	Generation    *int `json:"generation"`
	Width         *int `json:"width"`
	MaxGeneration *int `json:"max_generation"`
	MaxWidth      *int `json:"max_width"`
}

// Link is an active NVLink or xGMI link.
type Link struct {
	// Kind is nvlink or xgmi.
	Kind  string `json:"kind"`
	Index int    `json:"index"`
	// Remote is the PCI address of the far end.
	Remote *string `json:"remote"`
	// RemoteKind is gpu, switch or cpu.
	RemoteKind *string `json:"remote_kind"`
	// GigabytesPerSecond is the link's rate in one direction.
	GigabytesPerSecond *float64 `json:"gigabytes_per_second"`
}

// Conditions are read just outside the timed region, to show whether the
// machine changed under a run.
type Conditions struct {
	Devices []DeviceConditions `json:"devices"`
	// CPUThrottledNs is how long the cgroup's quota stopped the process.
	CPUThrottledNs *int64 `json:"cpu_throttled_ns"`
}

// DeviceConditions are one device's clocks before and after a run.
type DeviceConditions struct {
	Device int     `json:"device"`
	Before *Clocks `json:"before"`
	After  *Clocks `json:"after"`
}

// Clocks is one reading of a device's clocks.
type Clocks struct {
	CoreMHz   *int `json:"core_mhz"`
	MemoryMHz *int `json:"memory_mhz"`
	// Throttling names the active reasons, and is nil when they are unknown.
	Throttling []string `json:"throttling"`
}
