package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

func (d *document) addCopy(points []metric.Point) {
	columns := slices.Concat(rateColumns, []column{{name: "link", words: true}, {name: "of limit"}, {name: "wrong"},
		{name: "per copy", spare: true}, {name: "wall", spare: true}})
	s := section{heading: "Copies", notes: repeatNotes(points), table: pointTable(points, columns, func(point metric.Point) []string {
		run := slowest(point.Typical())
		link, share := slowestLink(run)
		return append(rateCells(point), link, share, wrongCell(point), perCopy(run), duration(metric.Number(run.Totals.WallNs)))
	})}
	if slices.ContainsFunc(s.table.columns, func(c column) bool { return c.name == "of limit" }) {
		s.notes = append(s.notes, "A link's limit is its rate in one direction, before packet overhead.")
	}
	d.sections = append(d.sections, s)
	// Of a sweep over sizes, the largest says most about the links.
	largest := uint64(0)
	for _, point := range points {
		largest = max(largest, copyConfig(point.Config).SizeBytes)
	}
	chosen := slices.DeleteFunc(slices.Clone(points), func(point metric.Point) bool { return copyConfig(point.Config).SizeBytes < largest })
	suffix := ""
	if len(chosen) < len(points) {
		suffix = " (size=" + quantity.Size(largest) + ")"
	}
	d.sections = slices.Concat(d.sections, peerMatrices(chosen), linkSections(chosen, suffix))
}

func copyConfig(config results.Config) results.CopyConfig {
	c, _ := config.(results.CopyConfig)
	return c
}

// slowestLink gives the route that came least near its link's limit.
func slowestLink(run *results.Run) (link, share string) {
	link, share = absent, absent
	if run.Copy == nil {
		return link, share
	}
	least := 0.0
	for _, route := range run.Copy.Routes {
		used := metric.Number(route.GigabytesPerSecond) / metric.Number(route.LimitGigabytesPerSecond)
		switch {
		case used > 0 && (least == 0 || used < least):
			link, share, least = quantity.OrUnknown(route.Link), percent(used), used
		case least == 0 && route.Link != nil:
			link, share = *route.Link, unknown
		}
	}
	return link, share
}

// perCopy is the wall time over the copies of one stream.
func perCopy(run *results.Run) string {
	if config := copyConfig(run.Config); config.DurationNs == 0 && config.Iterations > 0 && run.Status == results.OK {
		return optionalDuration(metric.Number(run.Totals.WallNs) / float64(config.Iterations))
	}
	return absent
}

// peerMatrices has a table of source by destination for each group of peer
// points that differ only in the pair.
func peerMatrices(points []metric.Point) []section {
	var configs []results.Config
	cells := map[results.Config]map[results.Pair]metric.Point{}
	for _, point := range points {
		config := copyConfig(point.Config)
		pair := config.Pair
		config.Pair = (results.Pair{})
		if pair == config.Pair {
			continue
		}
		if cells[config] == nil {
			cells[config], configs = map[results.Pair]metric.Point{}, append(configs, config)
		}
		cells[config][pair] = point
	}
	var sections []section
	for _, config := range configs {
		devices := map[int]bool{}
		for pair := range cells[config] {
			devices[pair.From], devices[pair.To] = true, true
		}
		if len(devices) > 4*mostRows {
			continue
		}
		ordinals := slices.Sorted(maps.Keys(devices))
		t := &table{columns: []column{{name: "from", words: true}}}
		for _, from := range ordinals {
			t.columns = append(t.columns, column{name: fmt.Sprint("to ", from)})
			line, lineTone := []string{fmt.Sprint(from)}, neutral
			for _, to := range ordinals {
				switch point, ran := cells[config][results.Pair{From: from, To: to}]; {
				case !ran:
					line = append(line, absent)
				case point.Status() != results.OK:
					line, lineTone = append(line, string(point.Status())), bad
				default:
					line = append(line, bandwidth(point.Median(metric.Rate)))
				}
			}
			t.add(lineTone, line...)
		}
		sections = append(sections, section{heading: "Peer GB/s (" + metric.Join(metric.Notable(config)) + ")", table: t})
	}
	return sections
}

// linkSections show each route of the points, and what the links' own
// counters saw.
func linkSections(points []metric.Point, suffix string) []section {
	labels, point := metric.Labels(points), column{name: "point", words: true}
	routes := &table{columns: append([]column{point, {name: "from", words: true}, {name: "to", words: true}, {name: "link", words: true}},
		numbers("rate", "limit", "bytes", "wrong")...)}
	traffic := &table{columns: append([]column{point, {name: "device", words: true}, {name: "link", words: true}}, numbers("sent", "received")...)}
	var unavailable []string
	for i, p := range points {
		run := slowest(p.Typical())
		if run.Copy == nil {
			continue
		}
		if len(points) == 1 {
			labels[i] = ""
		}
		rate := func(value *float64) string { return metric.Rate.Format(results.Copy, metric.Number(value)) }
		end := func(device *int) string {
			if device == nil {
				return "host"
			}
			return deviceName(run, *device)
		}
		for _, r := range run.Copy.Routes {
			if len(run.Copy.Routes) == 1 {
				break // The point's own row says it all.
			}
			limit, wrong := absent, unchecked
			if r.Link != nil {
				limit = rate(r.LimitGigabytesPerSecond)
			}
			if r.Wrong != nil {
				wrong = quantity.Count(*r.Wrong)
			}
			routes.add(neutral, labels[i], end(r.From), end(r.To), cmp.Or(orEmpty(r.Link), absent), rate(r.GigabytesPerSecond), limit, quantity.Size(r.Bytes), wrong)
		}
		for _, t := range run.Copy.Traffic {
			if t.TransmittedBytes != nil || t.ReceivedBytes != nil {
				traffic.add(neutral, labels[i], deviceName(run, t.Device), t.Link, rate(t.TransmittedGigabytesPerSecond), rate(t.ReceivedGigabytesPerSecond))
			}
			if t.Unavailable != nil {
				unavailable = append(unavailable, fmt.Sprintf("%s %s: unavailable (%s).", deviceName(run, t.Device), t.Link, *t.Unavailable))
			}
		}
	}
	var sections []section
	if len(routes.rows) > 0 {
		sections = append(sections, section{heading: "Routes" + suffix, table: routes.compact()})
	}
	if len(traffic.rows) > 0 {
		sections = append(sections, section{heading: "Link counters" + suffix, table: traffic.compact(),
			notes: []string{"The devices' own counters include packet overhead and other processes."}})
	}
	if unavailable != nil {
		sections = append(sections, section{heading: "Link counters not read", notes: capped(unique(unavailable))})
	}
	return sections
}
