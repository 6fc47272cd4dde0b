// Package interpreter is how the stress engine reaches the interpreter in
// package hip. Interfaces keep its types out of that package's public API.
package interpreter

import (
	"time"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// Device runs programs, one at a time.
type Device interface {
	// Features are those that the runtime and the device have.
	Features() program.Features
	// Start sets up a program's memory, and starts it on threads of its own.
	// Timing each step costs a reading of the clock, so it is done only if asked for.
	Start(plan *model.Plan, timeSteps bool) (Run, error)
}

// Run is one program on its way. After a failure or a Stop it must be left as
// it is, since its threads may still be in the runtime.
type Run interface {
	// Wait reports whether the program has ended or failed, and waits that long at most.
	Wait(most time.Duration) bool
	// Progress grows with every call that returns and every kernel that ends.
	Progress() uint64
	// Signed is how many kernels the last Progress found in the ledger.
	Signed() int
	// Calls says what each thread that has not ended is doing, and at which lines.
	Calls() (text string, lines []int)
	// Pausing reports whether a thread is in a pause or a resume, where a profiler may write a whole report.
	Pausing() bool
	// Stop makes each thread end after the step that it is in.
	Stop()
	// Err is the first call that failed, or a *CrashError. lines has that of its step, if it was in one.
	Err() (lines []int, err error)
	// Ledger and Times follow an end without an error. The ledger is valid until Close.
	Ledger() *model.Ledger
	Times() *Times
	// Close frees the program's objects and memory.
	Close() error
}

// Times are on the clock of hip.Now.
type Times struct {
	// Start is before the first step, and End after all work has ended.
	Start, End int64
	// Threads follow those of the plan.
	Threads []Thread
}

// Thread is when one thread made its steps.
type Thread struct {
	ID int
	// Bounds has the beginning of each step, and then the end of the last, if they were timed.
	Bounds []int64
}

// CrashError is a fatal signal inside the runtime, or inside a profiler.
type CrashError struct{ Signal, Where string }

func (e *CrashError) Error() string { return "the runtime crashed with " + e.Signal + " " + e.Where }
