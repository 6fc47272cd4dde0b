package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/completion"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (c *completionCmd) Run(term *console) error {
	script, err := completion.Script(c.Shell)
	if err == nil {
		_, err = term.stdout.Write(script)
	}
	return err
}

// completeCmd answers the completion scripts.
type completeCmd struct {
	Words []string `arg:"" optional:""`
}

func (c *completeCmd) Run(parsed *kong.Context, term *console) error {
	metrics := metric.Names()
	for _, candidate := range completion.Complete(parsed.Model, c.Words, map[string][]string{"metric": metrics, "expect": metrics}) {
		help, _, _ := strings.Cut(candidate.Help, ". ")
		fmt.Fprintln(term.stdout, strings.TrimSpace(candidate.Word+"\t"+strings.TrimSuffix(help, ".")))
	}
	return nil
}
