package scenario

// StressCommand runs one stress program. pauses says whether it pauses the profiler.
func StressCommand(text string, pauses bool) *Command {
	// Healthy profilers were seen to slow a program down by less than a tenth of this.
	const timeFactor = 200
	return &Command{Name: "stress", Input: &Input{Flag: "--program", Name: "program.txt", Content: []byte(text)}, Pauses: pauses, TimeFactor: timeFactor}
}
