// Package help shapes the parser's help and its errors about flags.
package help

import (
	"errors"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

// A Defaulter is a command whose defaults differ from those of the flags that
// it shares with other commands.
type Defaulter interface {
	// Defaults describes the default of each such flag, by the flag's name.
	Defaults() map[string]string
}

var statedDefault = regexp.MustCompile(` \((the )?default[^)]*\)`)

// Printer returns a help printer that opens each page with its examples. They
// are listed by command, and the program's own are under its name.
func Printer(examples map[string][]string) kong.HelpPrinter {
	return func(options kong.HelpOptions, parsed *kong.Context) error {
		node := parsed.Selected()
		if node == nil {
			node = parsed.Model.Node
		}
		if lines := examples[node.Name]; len(lines) > 0 {
			node.Detail = "Examples:\n\n\t" + strings.Join(lines, "\n\t") + "\n\n" + node.Detail
		}
		var defaults map[string]string
		if command, ok := node.Target.Addr().Interface().(Defaulter); ok {
			defaults = command.Defaults()
		}
		options.ValueFormatter = func(value *kong.Value) string {
			if own, differs := defaults[value.Name]; differs {
				return withDefault(statedDefault.ReplaceAllString(value.Help, ""), own)
			}
			return Text(value)
		}
		return kong.DefaultHelpPrinter(options, parsed)
	}
}

// Text is the help of a flag or argument. It adds a default that the
// placeholder hides, and marks a flag that has no environment variable.
func Text(value *kong.Value) string {
	text, flag := value.Help, value.Flag
	if flag == nil || flag.Name == "help" || flag.Name == "version" {
		return text
	}
	if value.HasDefault && flag.PlaceHolder != "" && flag.PlaceHolder != value.Default && !statedDefault.MatchString(text) {
		text = withDefault(text, value.Default)
	}
	if len(flag.Envs) == 0 {
		text += " Reads no variable."
	}
	return text
}

func withDefault(text, value string) string {
	return strings.TrimSuffix(text, ".") + " (default " + value + ")."
}

var unknownShortFlag = regexp.MustCompile(`^unknown flag -[^-,]`)

// Explain drops the parser's guesses at an unknown short flag. Every short flag
// is one edit from every other, so the parser lists them all.
func Explain(err error) error {
	unknown := unknownShortFlag.FindString(err.Error())
	var failed *kong.ParseError
	if unknown == "" || !errors.As(err, &failed) {
		return err
	}
	page := failed.Context.Model.Name + " help"
	if command := failed.Context.Selected(); command != nil {
		page += " " + command.Name
	}
	return errors.New(unknown + ": " + page + " lists the flags")
}
