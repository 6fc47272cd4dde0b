package program

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An option follows the operands as name=value, or as its name alone if it has no placeholder.
type option struct {
	name, placeholder string
	set               func(op *Op, value string) error
	// get is the value as set takes it.
	get func(op *Op) string
}

var (
	gridOption   = axesOption("grid", [3]int{1 << 20, 1024, 1024}, 1<<20, func(op *Op) *[3]int { return &op.Shape.Grid })
	blockOption  = axesOption("block", [3]int{1024, 1024, 64}, 1024, func(op *Op) *[3]int { return &op.Shape.Block })
	sharedOption = numberOption("shared", "BYTES", 0, MaxShared, func(op *Op) *int { return &op.Shape.SharedBytes })

	lengthOption    = numberOption("length", "N", 0, MaxSymbol, func(op *Op) *int { return &op.Length })
	partitionOption = numberOption("partition", "1|2", 1, 2, func(op *Op) *int { return &op.Partition })
	copiesOption    = numberOption("copies", "N", 1, MaxCopies, func(op *Op) *int { return &op.Copies })

	blockingOption    = switchOption("blocking", func(op *Op) *bool { return &op.Blocking })
	cooperativeOption = switchOption("cooperative", func(op *Op) *bool { return &op.Cooperative })
	loopsOption       = switchOption("loops", func(op *Op) *bool { return &op.Loops })
	overwriteOption   = switchOption("overwrite", func(op *Op) *bool { return &op.Overwrite })

	argsOption = &option{"args", "BYTES", func(op *Op, value string) (err error) {
		op.ArgBytes, err = number(value, 0, MaxArgBytes)
		if err == nil && (op.ArgBytes%8 != 0 || op.ArgBytes != 0 && op.ArgBytes < HeaderBytes) {
			return fmt.Errorf("%s is neither 0 nor a multiple of 8 from %d up", value, HeaderBytes)
		}
		return err
	}, func(op *Op) string { return strconv.Itoa(op.ArgBytes) }}

	spinOption = &option{"spin", "TIME", func(op *Op, value string) (err error) {
		op.Spin, err = time.ParseDuration(strings.ToLower(value))
		if err != nil || op.Spin < 0 || op.Spin > MaxSpin || op.Spin%time.Microsecond != 0 {
			return fmt.Errorf("%s is not whole microseconds up to %v, such as 20us", value, MaxSpin)
		}
		return nil
	}, func(op *Op) string { return fmt.Sprint(op.Spin.Microseconds(), "us") }}

	readsOption = &option{"reads", "BUFFER", func(op *Op, value string) error {
		op.Reads = strings.ToLower(value)
		return checkName(op.Reads)
	}, func(op *Op) string { return op.Reads }}

	afterOption = &option{"after", "NODE,...", func(op *Op, value string) error {
		op.After = strings.Split(strings.ToLower(value), ",")
		for i, name := range op.After {
			if err := checkName(name); err != nil {
				return err
			}
			if slices.Contains(op.After[:i], name) {
				return fmt.Errorf("%s is named twice", name)
			}
		}
		return nil
	}, func(op *Op) string { return strings.Join(op.After, ",") }}

	priorities     = []string{"high", "normal", "low"}
	priorityOption = &option{"priority", "high|low", func(op *Op, value string) error {
		op.Priority = slices.Index(priorities, strings.ToLower(value)) - 1
		if op.Priority < -1 {
			return fmt.Errorf("%s is not high, normal or low", value)
		}
		return nil
	}, func(op *Op) string { return priorities[op.Priority+1] }}
)

func number(text string, low, high int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, low, high)
	}
	return n, nil
}

func numberOption(name, placeholder string, low, high int, field func(*Op) *int) *option {
	return &option{name, placeholder, func(op *Op, value string) (err error) {
		*field(op), err = number(value, low, high)
		return err
	}, func(op *Op) string { return strconv.Itoa(*field(op)) }}
}

func switchOption(name string, field func(*Op) *bool) *option {
	return &option{name, "", func(op *Op, _ string) error {
		*field(op) = true
		return nil
	}, func(op *Op) string { return strconv.FormatBool(*field(op)) }}
}

func axesOption(name string, most [3]int, mostInAll int, field func(*Op) *[3]int) *option {
	return &option{name, "X,Y,Z", func(op *Op, value string) (err error) {
		axes, texts := [3]int{1, 1, 1}, strings.Split(value, ",")
		if len(texts) > len(axes) {
			return errors.New("there are at most three axes")
		}
		for i, text := range texts {
			axes[i], err = number(text, 1, most[i])
			if err != nil {
				return err
			}
		}
		if Volume(axes) > mostInAll {
			return fmt.Errorf("%s is %d in all, and the limit is %d", value, Volume(axes), mostInAll)
		}
		*field(op) = axes
		return nil
	}, func(op *Op) string { return AxesText(*field(op)) }}
}

// Volume is the product of the axes.
func Volume(axes [3]int) int { return axes[0] * axes[1] * axes[2] }

// AxesText leaves out the last axes where they are 1.
func AxesText(axes [3]int) string {
	text := fmt.Sprintf("%d,%d,%d", axes[0], axes[1], axes[2])
	return strings.TrimSuffix(strings.TrimSuffix(text, ",1"), ",1")
}
