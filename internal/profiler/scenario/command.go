package scenario

import "strings"

// Command is a scenario's workload, where that is not a list of dispatch phases.
type Command struct {
	// Name is a command of gpuspin's, such as copy.
	Name string
	// Args are its flags, each as --name=value.
	Args []string
	// Input is a file that it reads, or nil.
	Input *Input
	// Takes lists the workload flags of `validate` that the command has too, such
	// as iterations. A user's value for one replaces that in Args.
	Takes []string
	// Pauses is true if it uses the profiler's pause control.
	Pauses bool
	// TimeFactor is that of validate.Workload.
	TimeFactor float64
}

// String is the command line, with the input under its own name.
func (c *Command) String() string {
	words := append([]string{"gpuspin", c.Name}, c.Args...)
	if c.Input != nil {
		words = append(words, c.Input.Args(c.Input.Name)...)
	}
	return strings.Join(words, " ")
}

// Input is a file that a workload reads, such as a stress program.
type Input struct {
	// Flag takes the file's path, as --program does. With none, the path is an argument.
	Flag    string
	Name    string
	Content []byte
	// Origin is where the user has the file, or empty.
	Origin string
}

// Args gives the file to its command.
func (i *Input) Args(path string) []string {
	if i.Flag == "" {
		return []string{path}
	}
	return []string{i.Flag + "=" + path}
}
