// Package quantity reads and prints the numbers of the command line: counts,
// sizes and durations, alone or as lists and ranges.
package quantity

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// The exponent is short so that no input can ask for a huge number.
var number = regexp.MustCompile(`^((?:\d+(?:_\d+)*(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?)([kKmMgGtT]?)$`)

// scaled reads a non-negative decimal whose suffix is a power of base.
func scaled(text string, base int64, examples string) (*big.Rat, error) {
	match := number.FindStringSubmatch(text)
	switch {
	case match == nil && strings.HasPrefix(text, "-"):
		return nil, fmt.Errorf("%q is negative", text)
	case match == nil || len(text) > 64:
		return nil, fmt.Errorf("%q is not a number such as %s", text, examples)
	case match[2] == "m" && base == 1000:
		return nil, fmt.Errorf("%q is ambiguous: write M for millions", text)
	}
	value, _ := new(big.Rat).SetString(strings.ReplaceAll(match[1], "_", ""))
	if suffix := strings.ToUpper(match[2]); suffix != "" {
		for range strings.Index("KMGT", suffix) + 1 {
			value.Mul(value, big.NewRat(base, 1))
		}
	}
	return value, nil
}

func whole(text string, value *big.Rat) (uint64, error) {
	switch {
	case !value.IsInt():
		return 0, fmt.Errorf("%q is not a whole number", text)
	case !value.Num().IsInt64():
		return 0, fmt.Errorf("%q is too large", text)
	}
	return value.Num().Uint64(), nil
}

// ParseCount reads a whole number below 2^63, such as 1000, 1_000, 10k or 1e6.
func ParseCount(text string) (uint64, error) {
	value, err := scaled(text, 1000, "1000, 10k or 1e6")
	if err != nil {
		return 0, err
	}
	return whole(text, value)
}

// ParseNumber is ParseCount with fractions allowed.
func ParseNumber(text string) (float64, error) {
	value, err := scaled(text, 1000, "0.5, 200k or 1e6")
	if err != nil {
		return 0, err
	}
	f, _ := value.Float64()
	if math.IsInf(f, 0) {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return f, nil
}

// ParseSize reads bytes. K, M, G and T are powers of 1024, and may be followed
// by B or iB.
func ParseSize(text string) (uint64, error) {
	value, err := scaled(strings.TrimSuffix(strings.TrimSuffix(text, "iB"), "B"), 1024, "4096, 64K or 1G")
	if err != nil {
		return 0, err
	}
	return whole(text, value)
}

// ParseDuration reads a non-negative duration with a unit, such as 20us.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a duration such as 20us, 500ms or 30s", text)
	case d < 0:
		return 0, fmt.Errorf("%q is negative", text)
	}
	return d, nil
}

// MaxPoints limits the values of one list, and the points of one sweep.
const MaxPoints = 10_000

var errTooMany = fmt.Errorf("more than the limit of %d values", MaxPoints)

// ParseList reads comma-separated values and ranges. A range is LOW..HIGH in
// steps of one, LOW..HIGH:STEP, or LOW..HIGH:xFACTOR.
func ParseList[T ~uint64 | ~int64 | ~float64](text string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if strings.Contains(item, "..") {
			expanded, err := parseRange(item, parse)
			if err != nil {
				return nil, fmt.Errorf("range %q: %w", item, err)
			}
			values = append(values, expanded...)
		} else {
			value, err := parse(item)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		if len(values) > MaxPoints {
			return nil, errTooMany
		}
	}
	return values, nil
}

func parseRange[T ~uint64 | ~int64 | ~float64](text string, parse func(string) (T, error)) ([]T, error) {
	bounds, stepText, hasStep := strings.Cut(text, ":")
	lowText, highText, _ := strings.Cut(bounds, "..")
	low, lowErr := parse(lowText)
	high, highErr := parse(highText)
	var (
		step    T      = 1
		factor  uint64 = 1
		stepErr error
	)
	if factorText, ok := strings.CutPrefix(stepText, "x"); ok {
		step = 0
		factor, stepErr = ParseCount(factorText)
	} else if hasStep {
		step, stepErr = parse(stepText)
	}
	for _, err := range []error{lowErr, highErr, stepErr} {
		if err != nil {
			return nil, err
		}
	}
	switch {
	case low > high:
		return nil, errors.New("it starts above its end")
	case step == 0 && (factor < 2 || low == 0):
		return nil, errors.New("it never advances")
	}
	values := []T{low}
	// Dividing first keeps the next value from overflowing.
	for v := low; step <= high && v <= (high-step)/T(factor); {
		v = v*T(factor) + step
		values = append(values, v)
		if len(values) > MaxPoints {
			return nil, errTooMany
		}
	}
	return values, nil
}
