// Package configfile gives flags their values from a YAML or JSON file.
//
// A key is a flag's long name. A key at the top applies to each command that
// has the flag, and a key under a command's name to that command alone. The
// command line and the environment both beat the file. A flag with the tag
// config:"section" ignores the top, where its name means something else.
package configfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/gpuspin/gpuspin/internal/cli/nearest"
)

const maxBytes = 64 << 10

// File is a kong resolver for a file whose keys are all known.
type File struct {
	path string
	// sections hold entries by command and then by flag. The top is "".
	sections map[string]map[string]entry
}

type entry struct {
	line   int
	values []string
}

// Read opens a file, and checks its keys against the program's flags.
func Read(path string, app *kong.Application) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, maxBytes+1))
	if err != nil {
		return nil, err
	}
	f := &File{path, map[string]map[string]entry{}}
	if err := f.parse(data, flagNames(app)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// flagNames lists each command's flags, and under "" those of all.
func flagNames(app *kong.Application) map[string][]string {
	names := map[string][]string{"": nil}
	for _, command := range app.Children {
		if !command.Hidden {
			names[command.Name] = []string{}
			for _, flag := range command.Flags {
				names[command.Name] = append(names[command.Name], canonical(flag.Name))
			}
			names[""] = append(names[""], names[command.Name]...)
		}
	}
	return names
}

// canonical lets a key be spelt as on the command line or as in a result.
func canonical(key string) string {
	return strings.ReplaceAll(strings.TrimPrefix(key, "--"), "_", "-")
}

func (f *File) parse(data []byte, names map[string][]string) error {
	if len(data) > maxBytes {
		return fmt.Errorf("larger than the limit of %d KiB for a config file", maxBytes>>10)
	}
	// A Node keeps each value as typed, and expands no alias.
	var document, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		// A file that lost its content would drop its gates in silence.
		return errors.New("the file sets no flag")
	case err != nil:
		return err
	}
	if err := decoder.Decode(&next); !errors.Is(err, io.EOF) {
		return errors.New("it holds more than one document")
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: write YAML or JSON with a key for each flag, such as `iterations: 10k`", root.Line)
	}
	return f.parseSection("", root, names)
}

func (f *File) parseSection(command string, mapping *yaml.Node, names map[string][]string) error {
	if f.sections[command] != nil {
		return fmt.Errorf("line %d: a second section for %s", mapping.Line, command)
	}
	f.sections[command] = map[string]entry{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value, line := canonical(pair[0].Value), followed(pair[1]), pair[0].Line
		if command == "" && value.Kind == yaml.MappingNode && key != "" && names[key] != nil {
			if err := f.parseSection(key, value, names); err != nil {
				return err
			}
			continue
		}
		if !slices.Contains(names[command], key) {
			candidates, where := names[command], ""
			if command != "" {
				where = " under " + command
			} else if value.Kind == yaml.MappingNode {
				candidates = slices.Sorted(maps.Keys(names))[1:]
			}
			return fmt.Errorf("line %d: unknown key %.64q%s: the nearest is %q", line, pair[0].Value, where, nearest.Name(key, candidates))
		}
		if earlier, twice := f.sections[command][key]; twice {
			return fmt.Errorf("line %d: %s was already set on line %d", line, key, earlier.line)
		}
		values, ok := scalars(value)
		if !ok {
			return fmt.Errorf("line %d: %s needs a value or a list of values", line, key)
		}
		f.sections[command][key] = entry{line, values}
	}
	return nil
}

func followed(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func scalars(node *yaml.Node) (values []string, ok bool) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	size := 0
	for _, item := range items {
		item = followed(item)
		size += len(item.Value)
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" || size > maxBytes {
			return nil, false
		}
		values = append(values, item.Value)
	}
	return values, len(values) > 0
}

// Unused lists the keys at the top that the command has no flag for.
func (f *File) Unused(ctx *kong.Context) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.sections[""])), func(key string) bool {
		return slices.ContainsFunc(ctx.Flags(), func(flag *kong.Flag) bool { return canonical(flag.Name) == key && readsTop(flag) })
	})
}

// Replaced says what replaces a list that the file has for a flag, where a user
// might take the two to add up. It is empty if nothing does.
func (f *File) Replaced(ctx *kong.Context, key string) string {
	i := slices.IndexFunc(ctx.Flags(), func(flag *kong.Flag) bool { return canonical(flag.Name) == key })
	if i < 0 {
		return ""
	}
	flag, command := ctx.Flags()[i], ctx.Selected().Name
	own, inSection := f.sections[command][key]
	top, atTop := f.sections[""][key]
	atTop = atTop && readsTop(flag)
	switch {
	case given(ctx, flag) && (inSection || atTop):
		return fmt.Sprintf("--%s or its variable replaces %[1]s on line %d", key, cmp.Or(own.line, top.line))
	case inSection && atTop && slices.ContainsFunc(top.values, func(value string) bool { return !slices.Contains(own.values, value) }):
		return fmt.Sprintf("%s under %s replaces %[1]s on line %[3]d", key, command, top.line)
	}
	return ""
}

func readsTop(flag *kong.Flag) bool { return flag.Tag.Get("config") != "section" }

// Validate is part of kong.Resolver. Read has done its work.
func (f *File) Validate(*kong.Application) error { return nil }

// Resolve returns the file's value for a flag that nothing stronger has set.
func (f *File) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	own := f.sections[ctx.Selected().Name]
	found, inSection := own[canonical(flag.Name)]
	if !inSection && readsTop(flag) {
		found = f.sections[""][canonical(flag.Name)]
	}
	// A stronger source also wins through a flag that excludes this one, as
	// --duration does --iterations.
	overruled := slices.ContainsFunc(ctx.Flags(), func(other *kong.Flag) bool {
		if other != flag && !slices.ContainsFunc(other.Xor, func(group string) bool { return slices.Contains(flag.Xor, group) }) {
			return false
		}
		_, otherInSection := own[canonical(other.Name)]
		return given(ctx, other) || otherInSection && !inSection
	})
	if found.values == nil || overruled {
		return nil, nil
	}
	text, err := joined(flag, found.values)
	if err != nil {
		return nil, fmt.Errorf("%s: line %d: %w", f.path, found.line, err)
	}
	return text, nil
}

func given(ctx *kong.Context, flag *kong.Flag) bool {
	return slices.ContainsFunc(ctx.Path, func(path *kong.Path) bool { return path.Flag == flag }) ||
		slices.ContainsFunc(flag.Envs, func(name string) bool { _, set := os.LookupEnv(name); return set })
}

// joined spells values as on the command line. It tries them on the flag, since
// kong's own error would not name the file.
func joined(flag *kong.Flag, values []string) (string, error) {
	text := strings.Join(values, ",")
	if flag.IsSlice() && len(values) > 1 {
		if flag.Tag.Sep == -1 {
			return "", errors.New("only the command line can give this flag more than once")
		}
		text = kong.JoinEscaped(values, flag.Tag.Sep)
	}
	if flag.Enum != "" && !flag.IsSlice() && !flag.EnumMap()[text] {
		return "", fmt.Errorf("%.64q is not one of %s", text, flag.Enum)
	}
	trial := *flag.Value
	scanner := kong.Scan().PushTyped(text, kong.FlagValueToken)
	if err := trial.Parse(scanner, reflect.New(flag.Target.Type()).Elem()); err != nil {
		return "", errors.Unwrap(err)
	}
	return text, nil
}
