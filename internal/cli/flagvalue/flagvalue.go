// Package flagvalue has the types of flags whose values are quantities or lists.
package flagvalue

import (
	"encoding"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// Counts are the whole numbers of a flag that a sweep can vary. Like the other
// lists, it is nil unless the flag was given.
type Counts []uint64

// Numbers may have fractions.
type Numbers []float64

// Durations are times with a unit.
type Durations []time.Duration

// Words are separated by commas.
type Words []string

// Switches are on or off.
type Switches []bool

// Sizes are numbers of bytes.
type Sizes []uint64

// Spins are lengths of a kernel.
type Spins []Spin

// A Spin is in cycles or, if it was given with a unit, on the wall clock.
type Spin struct {
	Cycles uint64
	Time   time.Duration
}

// UnmarshalText reads the value as the user typed it.
func (l *Counts) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseCount)
	return err
}

// UnmarshalText reads the value as the user typed it.
func (l *Numbers) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseNumber)
	return err
}

// UnmarshalText reads the value as the user typed it.
func (l *Durations) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseDuration)
	return err
}

// UnmarshalText reads the value as the user typed it.
func (l *Words) UnmarshalText(text []byte) error {
	*l = strings.Split(strings.ReplaceAll(string(text), " ", ""), ",")
	for _, word := range *l {
		if word == "" {
			return fmt.Errorf("%q has an empty value", text)
		}
	}
	return nil
}

// UnmarshalText reads the value as the user typed it.
func (l *Spins) UnmarshalText(text []byte) error {
	*l = nil
	for item := range strings.SplitSeq(string(text), ",") {
		var (
			cycles Counts
			times  Durations
			err    error
		)
		// Every unit that makes sense for a spin ends in s, and no count does.
		if strings.Contains(item, "s") {
			err = times.UnmarshalText([]byte(item))
		} else {
			err = cycles.UnmarshalText([]byte(item))
		}
		if err != nil {
			return err
		}
		for _, n := range cycles {
			*l = append(*l, Spin{Cycles: n})
		}
		for _, d := range times {
			*l = append(*l, Spin{Time: d})
		}
		if len(*l) > quantity.MaxPoints {
			return fmt.Errorf("more than the limit of %d values", quantity.MaxPoints)
		}
	}
	return nil
}

// Decode reads the value from the command line.
func (l *Counts) Decode(ctx *kong.DecodeContext) error { return decodeQuantity(ctx, l) }

// Decode reads the value from the command line.
func (l *Numbers) Decode(ctx *kong.DecodeContext) error { return decodeQuantity(ctx, l) }

// Decode reads the value from the command line.
func (l *Durations) Decode(ctx *kong.DecodeContext) error { return decodeQuantity(ctx, l) }

// Decode reads the value from the command line.
func (l *Spins) Decode(ctx *kong.DecodeContext) error { return decodeQuantity(ctx, l) }

// Decode reads the value from the command line.
func (n *Count) Decode(ctx *kong.DecodeContext) error { return decodeQuantity(ctx, n) }

// decodeQuantity takes -5 for a value, and so refuses it as negative. kong
// would take it for a flag, and advise a spelling that is refused too.
func decodeQuantity(ctx *kong.DecodeContext, into encoding.TextUnmarshaler) error {
	text, _ := ctx.Scan.Peek().Value.(string)
	if len(text) > 1 && text[0] == '-' && unicode.IsDigit(rune(text[1])) {
		ctx.Scan.Pop()
	} else if err := ctx.Scan.PopValueInto("a", &text); err != nil {
		return err
	}
	return into.UnmarshalText([]byte(text))
}

func parseSwitches(text string) (Switches, error) {
	var values Switches
	for word := range strings.SplitSeq(strings.ToLower(text), ",") {
		switch strings.TrimSpace(word) {
		case "on", "true", "yes", "1":
			values = append(values, true)
		case "off", "false", "no", "0":
			values = append(values, false)
		default:
			return nil, fmt.Errorf("%q is not on or off", word)
		}
	}
	return values, nil
}

// IsBool lets a switch stand alone.
func (*Switches) IsBool() bool { return true }

// Decode reads --flag, --flag=off and --flag on,off.
func (l *Switches) Decode(ctx *kong.DecodeContext) error {
	next := ctx.Scan.Peek()
	values, err := parseSwitches(fmt.Sprint(next.Value))
	if err != nil && next.Type != kong.FlagValueToken {
		*l = Switches{true}
		return nil
	}
	ctx.Scan.Pop()
	*l = values
	return err
}

// Count is a flag's single whole number, written as in a list.
type Count uint64

// UnmarshalText reads the value as the user typed it.
func (n *Count) UnmarshalText(text []byte) error {
	value, err := quantity.ParseCount(string(text))
	*n = Count(value)
	return err
}

// UnmarshalText reads sizes such as 4K,1M or 4K..1G:x4.
func (l *Sizes) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseSize)
	return err
}

// Size is a flag's single number of bytes.
type Size uint64

// UnmarshalText reads a size such as 32M.
func (n *Size) UnmarshalText(text []byte) error {
	value, err := quantity.ParseSize(string(text))
	*n = Size(value)
	return err
}

// Ints is nil if the flag was not given.
func (l Counts) Ints() []int {
	var values []int
	for _, n := range l {
		values = append(values, int(n))
	}
	return values
}

// Percentage is written as 5% or 5.
type Percentage float64

// UnmarshalText refuses a bare fraction, which could mean either.
func (p *Percentage) UnmarshalText(text []byte) error {
	number, signed := strings.CutSuffix(string(text), "%")
	value, err := quantity.ParseNumber(number)
	if err == nil && !signed && value > 0 && value < 1 {
		return fmt.Errorf("%s is ambiguous: write %.6g%% or %s%%", text, 100*value, text)
	}
	*p = Percentage(value)
	return err
}
