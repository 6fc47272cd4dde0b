// Package setting lets one error serve two readers. A Go caller sees the name
// of the field that it set, and the command line shows the flag instead.
package setting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Field is the Go name of a field of a config or of the options, such as
// "SyncEvery". Pass it to Errorf for a %s.
type Field string

type fieldError struct {
	format string
	args   []any
	error
}

// Errorf is fmt.Errorf for a message that names fields.
func Errorf(format string, args ...any) error {
	return &fieldError{format, args, fmt.Errorf(format, args...)}
}

func (e *fieldError) Unwrap() error { return errors.Unwrap(e.error) }

// Within refuses a value outside low to high.
func Within[T int | int64 | uint64 | time.Duration](field Field, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return Errorf("%s: %v is not from %v to %v", field, value, low, high)
}

// OneOf refuses a value that is none of the choices.
func OneOf(field Field, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return Errorf("%s: %q is not one of %s", field, value, strings.Join(choices, ", "))
}

// Reword returns the message of err with every field replaced by its name.
func Reword(err error, name func(Field) string) string {
	if named, ok := err.(*fieldError); ok { //nolint:errorlint // this walks the tree itself
		args := slices.Clone(named.args)
		for i, arg := range args {
			switch arg := arg.(type) {
			case Field:
				args[i] = name(arg)
			case error:
				args[i] = errors.New(Reword(arg, name))
			}
		}
		return fmt.Errorf(named.format, args...).Error()
	}
	// A wrapper's message holds those of its causes, in order.
	var done strings.Builder
	rest := err.Error()
	for _, cause := range causes(err) {
		if before, after, found := strings.Cut(rest, cause.Error()); found {
			done.WriteString(before + Reword(cause, name))
			rest = after
		}
	}
	return done.String() + rest
}

func causes(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	if cause := errors.Unwrap(err); cause != nil {
		return []error{cause}
	}
	return nil
}

// AutoWait is what a Wait of "auto" stands for, with a sync after that many dispatches.
func AutoWait(syncEvery uint64) string {
	if syncEvery == 1 {
		return "event"
	}
	return "stream"
}
