package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/configfile"
)

type configFlags struct {
	Config configPath `placeholder:"FILE" help:"Read flags from a YAML or JSON file. Flags and GPUSPIN_* variables beat it."`
}

type configPath string

// BeforeResolve is kong's hook for adding a source of values.
func (configPath) BeforeResolve(parsed *kong.Context, at *kong.Path, term *console) error {
	path, _ := parsed.FlagValue(at.Flag).(configPath)
	if path == "" || parsed.Selected() == nil {
		return nil
	}
	file, err := configfile.Read(string(path), parsed.Model)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	if unused := file.Unused(parsed); len(unused) > 0 {
		term.notice(fmt.Sprintf("%s: %s has no use for %s", path, parsed.Selected().Name, strings.Join(unused, ", ")))
	}
	if replaced := file.Replaced(parsed, "expect"); replaced != "" {
		term.notice(fmt.Sprintf("warning: %s: %s, so those gates are not checked", path, replaced))
	}
	term.files.Input(string(path))
	parsed.AddResolver(file)
	return nil
}
