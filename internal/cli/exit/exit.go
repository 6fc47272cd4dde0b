// Package exit ties errors to the programs' exit codes.
package exit

import (
	"fmt"
	"syscall"
)

// Code is a process exit status.
type Code int

// The exit codes. An error with no code is a Runtime error.
const (
	OK      Code = 0
	Check   Code = 1 // a count, data, trace or threshold check failed
	Usage   Code = 2 // a bad flag or unreadable input
	Runtime Code = 3 // no device, a runtime error, or undelivered output
	Stall   Code = 4
)

// Signal is the code after a run was stopped by sig.
func Signal(sig syscall.Signal) Code { return 128 + Code(sig) }

type codedError struct {
	error
	code Code
}

func (e codedError) Unwrap() error { return e.error }

// Wrap gives err the code c, whatever it had. It keeps nil.
func (c Code) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return codedError{err, c}
}

// Errorf is fmt.Errorf with the code c.
func (c Code) Errorf(format string, args ...any) error {
	return c.Wrap(fmt.Errorf(format, args...))
}

// Of returns the code of err. Among joined errors a signal wins, then a stall,
// a failed check, bad input and a runtime error.
func Of(err error) Code {
	switch e := err.(type) { //nolint:errorlint // this walks the tree itself
	case nil:
		return OK
	case codedError:
		return e.code
	case interface{ Unwrap() []error }:
		code := Runtime
		for _, inner := range e.Unwrap() {
			if c := Of(inner); c.precedence() > code.precedence() {
				code = c
			}
		}
		return code
	case interface{ Unwrap() error }:
		if inner := e.Unwrap(); inner != nil {
			return Of(inner)
		}
	}
	return Runtime
}

func (c Code) precedence() int {
	switch c {
	case OK:
		return 0
	case Runtime:
		return 1
	case Usage:
		return 2
	case Check:
		return 3
	default:
		return int(c)
	}
}
