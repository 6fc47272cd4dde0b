package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/help"
)

var updateFlagsPage = flag.Bool("update", false, "rewrite docs/flags.md")

const flagsPageIntro = `# Flags

<!-- Written by "make flags" from the program's help. Do not edit. -->

~gpuspin help COMMAND~ prints these for one command, with examples. A value after ~=~ is the default, unless it names a form or the choices.

A flag such as ~--sync-every~ also reads ~GPUSPIN_SYNC_EVERY~, and a [~--config~ file](ci.md#settings-in-a-file). An empty variable counts as unset, and so does one that a flag replaces, as ~--duration~ does ~GPUSPIN_ITERATIONS~. Counts may be written ~1e6~, ~10k~ or ~1_000~. In sizes, K, M and G are powers of 1,024. [~peak~](dispatch.md#peak) has its own defaults.
`

// code matches what Markdown should show as typed: a flag, or an example in quotes.
var code = regexp.MustCompile(`\B--[a-z][-\w=]*|\B'[^']+'\B|GPUSPIN_\*`)

func flagRow(f *kong.Flag) string {
	name := "--" + f.Name
	if f.Short != 0 {
		name = fmt.Sprintf("-%c, %s", f.Short, name)
	}
	if !f.IsBool() {
		name += "=" + strings.NewReplacer("|", `\|`, `"`, "").Replace(f.FormatPlaceHolder())
	}
	return fmt.Sprintf("| `%s` | %s |\n", name, code.ReplaceAllString(help.Text(f.Value), "`$0`"))
}

// flagsPage lists each flag once, under the commands that share it.
func flagsPage(app *kong.Application) string {
	var rows []string
	commands := map[string][]string{}
	add := func(command string, flags []*kong.Flag) {
		for _, f := range flags {
			if f.Hidden {
				continue
			}
			row := flagRow(f)
			if commands[row] == nil {
				rows = append(rows, row)
			}
			commands[row] = append(commands[row], command)
		}
	}
	add("Every command", app.Flags)
	for _, command := range app.Leaves(true) {
		add(command.Name, command.Flags)
	}
	var headings []string
	tables := map[string]string{}
	for _, row := range rows {
		heading := strings.Join(commands[row], ", ")
		if !slices.Contains(headings, heading) {
			headings = append(headings, heading)
		}
		tables[heading] = cmp.Or(tables[heading], "| Flag | Meaning |\n|---|---|\n") + row
	}
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(flagsPageIntro, "~", "`"))
	for _, heading := range headings {
		fmt.Fprintf(&page, "\n## %s\n\n%s", heading, tables[heading])
	}
	return page.String()
}

func TestFlagsPage(t *testing.T) {
	const path = "../../docs/flags.md"
	want := flagsPage(testParser(t).Model)
	if *updateFlagsPage {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/flags.md differs from the program's help: run make flags (%v)", err)
	}
}
