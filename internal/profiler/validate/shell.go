package validate

import "strings"

const shell = "/bin/sh"

// CommandLine writes argv so that a shell reads it back.
func CommandLine(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"
		words[i] = word
		if word == "" || strings.Trim(word, safe) != "" {
			words[i] = "'" + within('\'', word) + "'"
		}
	}
	return strings.Join(words, " ")
}

// within escapes text for a place inside that kind of quote.
func within(quote byte, text string) string {
	if quote == '\'' {
		return strings.ReplaceAll(text, `'`, `'\''`)
	}
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`").Replace(text)
}

// expand fills in a template. It follows the template's quotes, so that {out}
// is the folder's name wherever it stands, and a quoted {cmd} is one word that
// holds the whole command line.
func expand(template, out string, target []string) string {
	var (
		line  strings.Builder
		quote byte
	)
	fill := func(bare, quoted string) {
		if quote != 0 {
			bare = within(quote, quoted)
		}
		line.WriteString(bare)
	}
	for rest := template; rest != ""; {
		taken := len("{out}")
		switch c := rest[0]; {
		case strings.HasPrefix(rest, "{out}"):
			fill(CommandLine(out), out)
		case strings.HasPrefix(rest, "{cmd}"):
			fill(CommandLine(target...), CommandLine(target...))
		default:
			taken = 1
			switch {
			case c == '\\' && quote != '\'':
				taken = min(2, len(rest))
			case c == quote:
				quote = 0
			case quote == 0 && (c == '\'' || c == '"'):
				quote = c
			}
			line.WriteString(rest[:taken])
		}
		rest = rest[taken:]
	}
	return line.String()
}
