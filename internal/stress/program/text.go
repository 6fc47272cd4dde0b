package program

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuspin/gpuspin/internal/cli/nearest"
)

// Error is what is wrong with one line of a program.
type Error struct {
	Line   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// ReadText returns the text of a program's file.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxBytes+1))
	return string(text), err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse reads a program. Its errors are of type *Error.
func Parse(text string) (Program, error) {
	lines := strings.Split(lineEnds.Replace(text), "\n")
	if len(text) > MaxBytes {
		return nil, &Error{len(lines), fmt.Sprintf("the program is past the limit of %d MiB", MaxBytes>>20)}
	}
	// The first block is the main thread's.
	blocks, operations := []Op{{}}, 0
	for i, line := range lines {
		fail := func(format string, args ...any) (Program, error) {
			return nil, &Error{i + 1, fmt.Sprintf(format, args...)}
		}
		words, err := split(line)
		if err != nil {
			return fail("%v", err)
		}
		if len(words) == 0 {
			continue
		}
		var op Op
		if strings.EqualFold(words[0], "end") {
			if len(words) > 1 || len(blocks) == 1 {
				return fail("`end` stands alone, and closes a repeat or a thread")
			}
			op, blocks = blocks[len(blocks)-1], blocks[:len(blocks)-1]
		} else {
			op, err = parseOp(words)
			op.Line, operations = i+1, operations+1
			switch {
			case err != nil:
				return fail("%v", err)
			case operations > MaxOperations:
				return fail("the program is past the limit of %d operations", MaxOperations)
			case op.Code.HasBlock() && len(blocks) > MaxDepth:
				return fail("blocks are nested past the limit of %d", MaxDepth)
			case op.Code.HasBlock():
				blocks = append(blocks, op)
				continue
			}
		}
		open := &blocks[len(blocks)-1]
		open.Body = append(open.Body, op)
	}
	if open := blocks[len(blocks)-1]; len(blocks) > 1 {
		return nil, &Error{open.Line, fmt.Sprintf("this %s has no `end`", open.Code)}
	}
	if operations == 0 {
		return nil, &Error{1, "the program has no operation"}
	}
	return blocks[0].Body, nil
}

// A word is a quoted text, or runs to a space that is not beside = or a comma.
var (
	word        = regexp.MustCompile(`^\s*(?:("(?:[^"\\]|\\.)*")|((?:\s*[=,]\s*|[^\s"#=,])+))`)
	otherSpace  = regexp.MustCompile(`[\v\x{85}\p{Z}]`)
	namePattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)
	// PTX takes no other name, and the kernel's own symbols begin with gpuspin_.
	symbolPattern = regexp.MustCompile(`^([A-Za-z]|[_$][\w$])[\w$]*$`)
	textPattern   = regexp.MustCompile(`^[ -~]+$`)
)

func split(line string) (words []string, err error) {
	// Text that was copied from a web page may have no-break spaces.
	line = otherSpace.ReplaceAllLiteralString(line, " ")
	for {
		match := word.FindStringSubmatch(line)
		if match == nil {
			break
		}
		words, line = append(words, match[1]+strings.Join(strings.Fields(match[2]), "")), line[len(match[0]):]
	}
	if strings.HasPrefix(strings.TrimSpace(line), `"`) {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}

func parseOp(words []string) (Op, error) {
	typed := strings.ToLower(words[0])
	index := slices.IndexFunc(syntaxes[:], func(s syntax) bool { return s.word == typed })
	if index < 0 {
		var known []string
		for _, s := range syntaxes {
			known = append(known, s.word)
		}
		return Op{}, fmt.Errorf("there is no operation %.40q: did you mean %s?", words[0], nearest.Name(typed, known))
	}
	op, operands := New(Code(index)), syntaxes[index].operands
	words = words[1:]
	names := op.Names[:0]
	for i, operand := range operands {
		if i == len(words) || strings.Contains(words[i], "=") && words[i][0] != '"' {
			return op, fmt.Errorf("%s is missing: write `%s`", operand.Label, op.Code.Usage())
		}
		var err error
		switch {
		case operand.Kind != 0:
			name := strings.ToLower(words[i])
			names = append(names, name)
			if name != PerThreadStream {
				err = checkName(name)
			}
		case operand.isNumber():
			op.Number, err = number(words[i], operand.low, operand.high)
		default:
			op.Text, err = parseText(op.Code, words[i])
		}
		if err != nil {
			return op, fmt.Errorf("%s: %w", operand.Label, err)
		}
	}
	err := parseOptions(&op, words[len(operands):])
	return op, err
}

func parseOptions(op *Op, words []string) error {
	var given []*option
	for _, word := range words {
		name, value, hasValue := strings.Cut(word, "=")
		options := syntaxes[op.Code].options
		index := slices.IndexFunc(options, func(o *option) bool { return strings.EqualFold(o.name, name) })
		switch {
		case index < 0 || hasValue != (options[index].placeholder != ""):
			return fmt.Errorf("%.40q does not belong here: write `%s`", word, op.Code.Usage())
		case slices.Contains(given, options[index]):
			return fmt.Errorf("%s is given twice", name)
		}
		given = append(given, options[index])
		if err := options[index].set(op, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func checkName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%.40q is not a name: use a letter, then up to 31 letters, digits and _", name)
	}
	return nil
}

func parseText(code Code, text string) (_ string, err error) {
	if text[0] == '"' {
		text, err = strconv.Unquote(text)
	}
	switch {
	case err != nil:
		return "", errors.New(`only \" and \\ may be escaped`)
	case code == Load && (!symbolPattern.MatchString(text) || len(text) > MaxSymbol || strings.HasPrefix(text, "gpuspin_")):
		return "", fmt.Errorf("%.40q is not a C name of at most %d characters, or begins with gpuspin_", text, MaxSymbol)
	case code != Load && (!textPattern.MatchString(text) || len(text) > MaxText):
		return "", fmt.Errorf("a marker's text is 1 to %d printable ASCII characters", MaxText)
	}
	return text, nil
}

// String is the operation's line, without its block.
func (op *Op) String() string {
	words, names := []string{op.Code.String()}, op.Names[:]
	for _, operand := range op.Code.Operands() {
		switch {
		case operand.Kind != 0:
			words, names = append(words, names[0]), names[1:]
		case operand.isNumber():
			words = append(words, strconv.Itoa(op.Number))
		case op.Code == Load:
			words = append(words, op.Text)
		default:
			words = append(words, strconv.Quote(op.Text))
		}
	}
	defaults := New(op.Code)
	for _, o := range syntaxes[op.Code].options {
		switch value := o.get(op); {
		case value == o.get(&defaults):
		case o.placeholder == "":
			words = append(words, o.name)
		default:
			words = append(words, o.name+"="+value)
		}
	}
	return strings.Join(words, " ")
}

// String is the text that Parse reads back.
func (p Program) String() string {
	var text strings.Builder
	p.write(&text, "")
	return text.String()
}

func (p Program) write(text *strings.Builder, indent string) {
	for i := range p {
		text.WriteString(indent + p[i].String() + "\n")
		if p[i].Code.HasBlock() {
			p[i].Body.write(text, indent+"  ")
			text.WriteString(indent + "end\n")
		}
	}
}
