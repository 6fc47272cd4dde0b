package main

import (
	"context"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/cupti"
)

// cuptiCmd is the program behind `validate --profiler cupti`. Its flags are
// what --profiler-arg reaches.
type cuptiCmd struct {
	Out        string   `required:"" env:"-" placeholder:"DIR" help:"Folder for the trace."`
	Library    string   `env:"-" placeholder:"FILE" help:"CUPTI's library."`
	BufferSize string   `default:"1M" env:"-" help:"Size of each activity buffer, from 1K to 1G."`
	MaxBuffers uint32   `env:"-" placeholder:"N" help:"Most buffers that CUPTI may hold at once. It drops records while it has none. 0 is no limit."`
	Command    []string `arg:"" env:"-" help:"The command and its flags, after --."`
}

func (c *cuptiCmd) options() (cupti.Options, error) {
	size, err := quantity.ParseSize(c.BufferSize)
	if err == nil && (size < 1<<10 || size > 1<<30) {
		err = fmt.Errorf("%s is not between 1K and 1G", c.BufferSize)
	}
	if err != nil {
		return cupti.Options{}, exit.Usage.Errorf("--buffer-size: %w", err)
	}
	return cupti.Options{Library: c.Library, Dir: c.Out, BufferBytes: size, MaxBuffers: uint64(c.MaxBuffers)}, nil
}

func (c *cuptiCmd) Run(ctx context.Context, term *console) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	options.Notice = term.notice
	if err := os.MkdirAll(c.Out, 0o777); err != nil {
		return exit.Usage.Errorf("--out: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx = withSelfCommand(ctx, []string{
		self, "cupti", "--out", c.Out, "--library", c.Library, "--buffer-size", c.BufferSize, "--max-buffers", fmt.Sprint(c.MaxBuffers), "--",
	})
	counts, err := cupti.Trace(options, func() error { return execute(ctx, term, c.Command) })
	if counts != nil {
		term.notice(fmt.Sprintf("CUPTI dropped %s records, and was refused a buffer %s times",
			quantity.Count(counts.Dropped), quantity.Count(counts.Refused)))
	}
	return err
}

// checkCuptiArgs refuses the collector's bad flags before anything has run.
func checkCuptiArgs(args []string) error {
	var c cuptiCmd
	parser, err := kong.New(&c, kong.NoDefaultHelp())
	if err == nil {
		_, err = parser.Parse(append(append([]string{"--out", "-"}, args...), "--", "run"))
	}
	if err == nil && (c.Out != "-" || len(c.Command) > 1) {
		err = fmt.Errorf("cupti takes --buffer-size and --max-buffers, not %q", args)
	}
	if err == nil {
		_, err = c.options()
	}
	if err != nil {
		return exit.Usage.Errorf("--profiler-arg: %w", err)
	}
	return nil
}
