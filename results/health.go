package results

// Health is what the vendor's management library saw of one device during a
// run. Counts are of what is new since the run began.
type Health struct {
	// Device is the Index of an entry in Run.Devices.
	Device          int      `json:"device"`
	MaxTemperatureC *float64 `json:"max_temperature_c"`
	MaxPowerW       *float64 `json:"max_power_w"`
	// ThrottledNs is the time for which power or heat held the clocks down.
	ThrottledNs *int64 `json:"throttled_ns"`
	// Throttling names every reason that was seen, and is nil when they are unknown.
	Throttling     []string `json:"throttling"`
	CorrectedECC   *uint64  `json:"corrected_ecc_errors"`
	UncorrectedECC *uint64  `json:"uncorrected_ecc_errors"`
	// RetiredRows counts the rows or pages of memory that were taken out of use.
	RetiredRows *uint64 `json:"retired_rows"`
	PCIeReplays *uint64 `json:"pcie_replays"`
	// EventCount counts the driver's reports of a fault: NVIDIA's Xid errors, or
	// AMD's page faults and resets. Events has the first 32.
	EventCount *uint64       `json:"event_count"`
	Events     []HealthEvent `json:"events"`
	// Samples are taken once a second, and thinned to at most 200.
	Samples []HealthSample `json:"samples"`
}

// HealthSample is one reading of a device's sensors.
type HealthSample struct {
	UnixNs       int64    `json:"unix_ns"`
	TemperatureC *float64 `json:"temperature_c"`
	PowerW       *float64 `json:"power_w"`
	Clocks
}

// HealthEvent is a fault that the driver reported.
type HealthEvent struct {
	// UnixNs is when it was read, up to a second after it happened.
	UnixNs int64 `json:"unix_ns"`
	// Name is such as "Xid 79".
	Name string `json:"name"`
}

// Pace says how steady a run was. Rates are in the unit of [Run.Rate], over the
// whole intervals of the timed region.
type Pace struct {
	// IntervalNs is that of --interval, or else a second.
	IntervalNs  int64   `json:"interval_ns"`
	Intervals   int     `json:"intervals"`
	FirstRate   float64 `json:"first_rate"`
	LastRate    float64 `json:"last_rate"`
	SlowestRate float64 `json:"slowest_rate"`
	// LongestPauseNs is the longest time in which no work was seen to finish,
	// to within a quarter of a second.
	LongestPauseNs int64 `json:"longest_pause_ns"`
}
