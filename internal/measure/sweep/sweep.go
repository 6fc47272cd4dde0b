// Package sweep ties flags to the fields of a config, in both directions. It
// expands lists of values into configs, and turns a config back into flags.
package sweep

import (
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
)

// An Axis is one flag that a sweep can vary.
type Axis[C comparable] struct {
	// Flag is the flag's name, without hyphens in front.
	Flag string
	// Values has a setter for each value that was given.
	Values []func(*C)
	// Text is the flag's value for a config, or "" where the flag does not apply.
	Text func(C) string
}

// NewAxis makes the axis of a flag that needs more than an assignment. text may
// be nil if the config is never turned back into flags.
func NewAxis[C comparable, T any](flag string, values []T, set func(*C, T), text func(C) string) Axis[C] {
	a := Axis[C]{Flag: flag, Text: text}
	for _, value := range values {
		a.Values = append(a.Values, func(c *C) { set(c, value) })
	}
	return a
}

// Field makes the axis of a flag that sets one field.
func Field[C comparable, T int | uint64 | string | bool](flag string, values []T, field func(*C) *T) Axis[C] {
	return NewAxis(flag, values,
		func(c *C, value T) { *field(c) = value },
		func(c C) string { return fmt.Sprint(*field(&c)) })
}

// Only leaves the flag out of the command line of configs that it does not apply to.
func (a Axis[C]) Only(applies func(C) bool) Axis[C] {
	text := a.Text
	a.Text = func(c C) string {
		if !applies(c) {
			return ""
		}
		return text(c)
	}
	return a
}

// Given returns the axes that have a value.
func Given[C comparable](axes []Axis[C]) []Axis[C] {
	return slices.DeleteFunc(slices.Clone(axes), func(a Axis[C]) bool { return len(a.Values) == 0 })
}

// Expand returns every distinct combination of a base config and the axes'
// values. The last axis moves fastest. The only error is for too many points.
func Expand[C comparable](axes []Axis[C], bases ...C) ([]C, error) {
	// A first axis that changes nothing drops repeats among the bases.
	unchanged := Axis[C]{Values: []func(*C){func(*C) {}}}
	configs := bases
	for _, axis := range append([]Axis[C]{unchanged}, Given(axes)...) {
		var expanded []C
		seen := map[C]bool{}
		for _, config := range configs {
			for _, set := range axis.Values {
				point := config
				set(&point)
				if !seen[point] {
					seen[point] = true
					expanded = append(expanded, point)
				}
			}
			if len(expanded) > quantity.MaxPoints {
				return nil, exit.Usage.Errorf("--%s takes the sweep past the limit of %d points", axis.Flag, quantity.MaxPoints)
			}
		}
		configs = expanded
	}
	return configs, nil
}

// Single refuses lists, for a command that runs one point.
func Single[C comparable](axes []Axis[C]) error {
	for _, axis := range axes {
		if len(axis.Values) > 1 {
			return exit.Usage.Errorf("--%s takes one value here: use `gpuspin sweep` for lists and ranges", axis.Flag)
		}
	}
	return nil
}
