package scenario

import "embed"

// programs are those of docs/findings.md. Those of a race repeat, so that
// it shows in most runs.
//
//go:embed programs
var programs embed.FS

func stress(name, exposes string) Scenario {
	text, _ := programs.ReadFile("programs/" + name + ".txt") // The suite's test runs each.
	return Scenario{Name: name, Exposes: exposes, Processes: 1, Command: StressCommand(string(text), false)}
}

// StressCommand runs one stress program. pauses says whether it pauses the profiler.
func StressCommand(text string, pauses bool) *Command {
	// A program is over in milliseconds, so a profiler's cost for each new kernel and graph is many times its length.
	const timeFactor = 200
	return &Command{
		// The files of a fault stay in the attempt's folder, and go with it.
		Name: "stress", Args: []string{"--dir=."}, Input: &Input{Flag: "--program", Name: "program.txt", Content: []byte(text)},
		Pauses: pauses, TimeFactor: timeFactor,
	}
}
