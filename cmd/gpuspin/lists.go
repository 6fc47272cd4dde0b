package main

import (
	"encoding"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// These are the values of flags that a sweep can vary. Each is nil unless given.
type (
	counts    []uint64
	numbers   []float64
	durations []time.Duration
	words     []string
	switches  []bool
	spins     []spin
)

// A spin is in cycles or, if it was given with a unit, on the wall clock.
type spin struct {
	cycles uint64
	time   time.Duration
}

func (l *counts) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseCount)
	return err
}

func (l *numbers) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseNumber)
	return err
}

func (l *durations) UnmarshalText(text []byte) (err error) {
	*l, err = quantity.ParseList(string(text), quantity.ParseDuration)
	return err
}

func (l *words) UnmarshalText(text []byte) error {
	*l = strings.Split(strings.ReplaceAll(string(text), " ", ""), ",")
	for _, word := range *l {
		if word == "" {
			return fmt.Errorf("%q has an empty value", text)
		}
	}
	return nil
}

func (l *spins) UnmarshalText(text []byte) error {
	*l = nil
	for item := range strings.SplitSeq(string(text), ",") {
		var (
			cycles counts
			times  durations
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
			*l = append(*l, spin{cycles: n})
		}
		for _, d := range times {
			*l = append(*l, spin{time: d})
		}
		if len(*l) > quantity.MaxPoints {
			return fmt.Errorf("more than the limit of %d values", quantity.MaxPoints)
		}
	}
	return nil
}

func (l *counts) Decode(ctx *kong.DecodeContext) error    { return decodeQuantity(ctx, l) }
func (l *numbers) Decode(ctx *kong.DecodeContext) error   { return decodeQuantity(ctx, l) }
func (l *durations) Decode(ctx *kong.DecodeContext) error { return decodeQuantity(ctx, l) }
func (l *spins) Decode(ctx *kong.DecodeContext) error     { return decodeQuantity(ctx, l) }
func (n *count) Decode(ctx *kong.DecodeContext) error     { return decodeQuantity(ctx, n) }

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

func parseSwitches(text string) (switches, error) {
	var values switches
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
func (*switches) IsBool() bool { return true }

// Decode reads --flag, --flag=off and --flag on,off.
func (l *switches) Decode(ctx *kong.DecodeContext) error {
	next := ctx.Scan.Peek()
	values, err := parseSwitches(fmt.Sprint(next.Value))
	if err != nil && next.Type != kong.FlagValueToken {
		*l = switches{true}
		return nil
	}
	ctx.Scan.Pop()
	*l = values
	return err
}

// count is a flag's single whole number, written as in a list.
type count uint64

func (n *count) UnmarshalText(text []byte) error {
	value, err := quantity.ParseCount(string(text))
	*n = count(value)
	return err
}
