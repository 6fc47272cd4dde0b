package report

import (
	"fmt"
	"math"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// addHealthCharts draws each sensor over the run, with a line for each device.
func (d *document) addHealthCharts(run *results.Run, where string) {
	if run == nil || run.StartUnixNs == nil {
		return
	}
	for _, sensor := range []struct {
		title, unit string
		of          func(*results.HealthSample) float64
	}{
		{"Temperature", "C", func(s *results.HealthSample) float64 { return metric.Number(s.TemperatureC) }},
		{"Power", "W", func(s *results.HealthSample) float64 { return metric.Number(s.PowerW) }},
		{"Core clock", "MHz", func(s *results.HealthSample) float64 { return metric.Number(s.CoreMHz) }},
	} {
		c := chart{
			title: sensor.title + " over time", caption: where, formatX: duration,
			format: func(value float64) string { return fmt.Sprintf("%.0f %s", value, sensor.unit) },
		}
		for _, health := range run.Health {
			l := line{name: fmt.Sprint("device ", health.Device)}
			for i := range health.Samples {
				if value := sensor.of(&health.Samples[i]); !math.IsNaN(value) {
					l.marks = append(l.marks, mark{x: max(float64(health.Samples[i].UnixNs)-float64(*run.StartUnixNs), 0), y: value})
				}
			}
			if len(l.marks) > 1 {
				c.lines = append(c.lines, l)
			}
		}
		d.addChart(c)
	}
}
