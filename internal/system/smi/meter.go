package smi

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gpuspin/gpuspin/results"
)

// SampleInterval suits a 32-bit count of bytes, which PCIe 5 x16 wraps in 68 ms.
const SampleInterval = 10 * time.Millisecond

// counters is one reading of the bytes over a device's links of one kind.
type counters struct{ transmitted, received counter }

type counter struct {
	bytes uint64
	// narrow counters wrap at 32 bits.
	narrow bool
	err    error
}

// A Meter adds up the bytes that cross one device's links of one kind.
type Meter struct {
	device int
	kind   string
	read   func() (counters, error)
	now    func() time.Time
	// fastest bounds the bytes a second that a counter can gain.
	fastest float64
	// lastAsked is when the latest reading began.
	lastAsked             time.Time
	transmitted, received total
}

// A total follows one counter. Its first error stands.
type total struct {
	last, sum uint64
	wide      bool
	err       error
}

// Meters returns a meter for each kind of link in the device's description.
func (d *Device) Meters(device results.Device) []*Meter {
	var meters []*Meter
	add := func(kind string, gigabytesPerSecond float64) {
		meters = append(meters, &Meter{device: device.Index, kind: kind, now: time.Now, fastest: gigabytesPerSecond * 1e9,
			read: func() (counters, error) {
				if d.gpu == nil {
					return counters{}, d.err
				}
				return d.gpu.counters(kind, device.Links)
			}})
	}
	if !device.Integrated {
		link := cmp.Or(device.PCIe, &results.PCIe{})
		add(PCIe, *cmp.Or(pcieRate(link.MaxGeneration, link.MaxWidth), pcieRate(new(6), new(16))))
	}
	if len(device.Links) > 0 {
		add(device.Links[0].Kind, 0)
	}
	return meters
}

// Sample reads the counters. The first call is the meter's zero, and later ones
// must follow every SampleInterval.
func (m *Meter) Sample() {
	if !m.Live() {
		return
	}
	asked := m.now()
	reading, err := m.read()
	// The library may have read the hardware at any moment within either call.
	gap := m.now().Sub(m.lastAsked)
	for t, c := range map[*total]counter{&m.transmitted: reading.transmitted, &m.received: reading.received} {
		t.err = cmp.Or(t.err, err, c.err)
		if t.err != nil {
			continue
		}
		t.wide = t.wide || !c.narrow || c.bytes >= 1<<32
		switch {
		case m.lastAsked.IsZero():
		case t.wide && c.bytes < t.last:
			t.err = errors.New("the counter was reset during the run")
		case t.wide:
			t.sum += c.bytes - t.last
		case gap.Seconds()*m.fastest >= 1<<32:
			t.err = fmt.Errorf("two readings were %v apart, in which the 32-bit counter may have wrapped unseen", gap.Round(time.Millisecond))
		default:
			t.sum += uint64(uint32(c.bytes - t.last))
		}
		t.last = c.bytes
	}
	m.lastAsked = asked
}

// Live reports whether a counter is still worth sampling.
func (m *Meter) Live() bool { return m.transmitted.err == nil || m.received.err == nil }

// Traffic returns the bytes since the first sample, and their rates over wall.
func (m *Meter) Traffic(wall time.Duration) results.Traffic {
	traffic := results.Traffic{Device: m.device, Link: m.kind}
	traffic.TransmittedBytes, traffic.TransmittedGigabytesPerSecond = m.transmitted.over(wall)
	traffic.ReceivedBytes, traffic.ReceivedGigabytesPerSecond = m.received.over(wall)
	if err := cmp.Or(m.transmitted.err, m.received.err); err != nil {
		traffic.Unavailable = new(err.Error())
	}
	return traffic
}

func (t total) over(wall time.Duration) (bytes *uint64, gigabytesPerSecond *float64) {
	switch {
	case t.err != nil:
		return nil, nil
	case wall <= 0:
		return &t.sum, nil
	}
	return &t.sum, new(float64(t.sum) / float64(wall))
}
