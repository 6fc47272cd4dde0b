package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/report/junit"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// resultSubject is one process's result, or one job's.
type resultSubject struct {
	*results.Result
	source
	// savedGates counts those of Gates that the file already had.
	savedGates int
}

func (s resultSubject) records() []record { return runRecords(s.Result) }

func (s resultSubject) suites() []junit.Suite { return []junit.Suite{resultSuite(s.Result)} }

func (s resultSubject) document() *document {
	result := s.Result
	points := metric.Points(result)
	status, _ := resultset.Outcome(result)
	doc := &document{
		tone: statusTone(status), verdict: string(status), title: resultTitle(result, points),
		problems: capped(resultProblems(result)), warnings: capped(unique(result.Warnings)),
		machine: machineFacts(result, points),
	}
	for _, group := range metric.ByWorkload(points) {
		if len(group) == 1 {
			doc.addPoint(group[0], apart(result))
		} else {
			doc.addSweep(group, apart(result))
		}
		doc.addRanks(result, group)
		doc.addCharts(group)
	}
	doc.addFaults(result.Faults)
	if len(result.Gates) > 0 {
		doc.sections = append(doc.sections, gateSection(result.Gates))
	}
	return doc
}

func statusTone(status results.Status) tone {
	switch status {
	case results.OK:
		return good
	case results.Interrupted:
		return caution
	}
	return bad
}

// alarm is the tone of a row, which stands out only if something went wrong.
func alarm(status results.Status) tone {
	if status == results.OK {
		return neutral
	}
	return statusTone(status)
}

// trouble is a status for a column that compact drops when all went well.
func trouble(status results.Status) string {
	if status == results.OK {
		return ""
	}
	return string(status)
}

func resultTitle(result *results.Result, points []metric.Point) string {
	var workloads []string
	for _, group := range metric.ByWorkload(points) {
		workloads = append(workloads, string(group[0].Workload))
	}
	subject := cmp.Or(strings.Join(workloads, " and "), result.Command, "run")
	if len(points) > 1 {
		subject += ", " + quantity.Plural(len(points), "point") + ","
	}
	return subject + " " + placeOf(result.Backend, deviceModels(result, points))
}

const cpuDevice = "cpu (the CPU device: these are not GPU figures)"

func placeOf(name *string, models string) string {
	switch {
	case name == nil:
		return "with no device"
	case backend.Of(name).IsCPU():
		return "on " + cpuDevice
	}
	return "on " + *name + " (" + models + ")"
}

// deviceModels names the devices at work in the point that used the most.
func deviceModels(result *results.Result, points []metric.Point) string {
	var devices []results.Device
	for _, point := range points {
		if shares := point.Trials[0].Devices(); len(shares) > len(devices) {
			devices = devices[:0]
			for _, share := range shares {
				devices = append(devices, *share.Device)
			}
		}
	}
	if devices == nil {
		devices = result.Devices
	}
	return modelsOf(devices)
}

// modelsOf is such as "8 x NVIDIA H100".
func modelsOf(devices []results.Device) string {
	var models []string
	counts := map[string]int{}
	for i := range devices {
		counts[devices[i].Name]++
		if counts[devices[i].Name] == 1 {
			models = append(models, devices[i].Name)
		}
	}
	for i, name := range models {
		if counts[name] > 1 {
			models[i] = fmt.Sprint(counts[name], " x ", name)
		}
	}
	return cmp.Or(strings.Join(models, ", "), "unknown device")
}

func resultProblems(result *results.Result) []string {
	var problems []string
	overall := ""
	if result.Error != nil {
		overall = *result.Error
		problems = strings.Split(overall, "\n")
	}
	for i := range result.Runs {
		run := &result.Runs[i]
		if run.Error != nil && !strings.Contains(overall, *run.Error) {
			problems = append(problems, runName(result, run)+*run.Error)
		}
	}
	if missing := resultset.MissingRanks(result.Job); missing != "" {
		problems = slices.Insert(problems, 0, missing)
	}
	return unique(problems)
}

// runName is a prefix that tells a run from the result's others.
func runName(result *results.Result, run *results.Run) string {
	if len(result.Runs) == 1 {
		return ""
	}
	return fmt.Sprintf("point %d, repeat %d, rank %d: ", run.Point, run.Repeat, run.Rank)
}

func gateSection(gates []results.Gate) section {
	t := &table{columns: []column{{name: "expect", words: true}, {name: "outcome", words: true}, {name: "observed", words: true}}}
	for _, gate := range gates {
		if gate.Passed {
			t.add(good, gate.Expression, "pass", gate.Detail)
		} else {
			t.add(bad, gate.Expression, "FAIL", gate.Detail)
		}
	}
	return section{heading: "Gates", table: t, decisive: true}
}
