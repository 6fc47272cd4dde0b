// Package completion completes command lines in bash, zsh and fish.
//
// Each shell's script only passes the words to the program, so the candidates
// always come from the flags of the binary at hand.
package completion

import (
	"embed"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

//go:embed gpuspin.bash gpuspin.zsh gpuspin.fish
var scripts embed.FS

// Script returns the script for bash, zsh or fish.
func Script(shell string) ([]byte, error) { return scripts.ReadFile("gpuspin." + shell) }

// Candidate is a word that may come next.
type Candidate struct{ Word, Help string }

// Complete returns the candidates for the last of words, which follow the
// program's name. With none, the shell offers files. values lists the choices
// of flags, by name, that have no enum.
func Complete(app *kong.Application, words []string, values map[string][]string) []Candidate {
	if len(words) == 0 {
		words = []string{""}
	}
	typed := words[len(words)-1]
	at, ok := follow(app, words[:len(words)-1])
	if !ok {
		return nil
	}
	prefix := ""
	if name, _, joined := strings.Cut(typed, "="); joined && at.pending == nil {
		at.pending, prefix = at.flag(name), name+"="
	} else if typed == "=" {
		// Bash makes a word of the = in --format=.
		typed = ""
	}
	var all []Candidate
	offer := func(words []string) {
		for _, word := range words {
			if word != "" {
				all = append(all, Candidate{Word: prefix + word})
			}
		}
	}
	switch {
	case at.pending != nil:
		if at.pending.IsSlice() {
			prefix = typed[:max(len(prefix), strings.LastIndex(typed, ",")+1)]
		}
		offer(append(at.pending.EnumSlice(), values[at.pending.Name]...))
	case strings.HasPrefix(typed, "-"):
		for _, flag := range at.flags() {
			if !flag.Hidden {
				all = append(all, Candidate{"--" + flag.Name, flag.Help})
			}
		}
	case at.command == nil:
		for _, command := range app.Children {
			if !command.Hidden {
				all = append(all, Candidate{command.Name, command.Help})
			}
		}
	case at.arguments < len(at.command.Positional):
		offer(at.command.Positional[at.arguments].EnumSlice())
	}
	return slices.DeleteFunc(all, func(c Candidate) bool { return !strings.HasPrefix(c.Word, typed) })
}

// A position is how far the finished words have come.
type position struct {
	app       *kong.Application
	command   *kong.Node
	arguments int
	// pending is a flag that still needs its value.
	pending *kong.Flag
}

// follow is false past a --, where the words are another program's.
func follow(app *kong.Application, words []string) (position, bool) {
	at := position{app: app}
	for _, word := range words {
		switch {
		case word == "--":
			return at, false
		case word == "=":
		case at.pending != nil:
			at.pending = nil
		case strings.HasPrefix(word, "-"):
			if flag := at.flag(word); flag != nil && !flag.IsBool() {
				at.pending = flag
			}
		case at.command != nil:
			at.arguments++
		default:
			if i := slices.IndexFunc(app.Children, func(c *kong.Node) bool { return c.Name == word }); i >= 0 {
				at.command = app.Children[i]
			}
		}
	}
	return at, true
}

func (at position) flags() []*kong.Flag {
	switch {
	case at.command != nil:
		return slices.Concat(at.command.Flags, at.app.Flags)
	case at.app.DefaultCmd != nil:
		return slices.Concat(at.app.DefaultCmd.Flags, at.app.Flags)
	}
	return at.app.Flags
}

func (at position) flag(word string) *kong.Flag {
	for _, flag := range at.flags() {
		if word == "--"+flag.Name || flag.Short != 0 && word == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}
