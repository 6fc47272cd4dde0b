package profile

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A number is a value that a trace may leave out.
type number struct {
	value int64
	known bool
}

func known(value int64) number { return number{value, true} }

func (n number) or(other number) number {
	if n.known {
		return n
	}
	return other
}

func (n number) plus(other number) number {
	return number{n.value + other.value, n.known && other.known}
}

// product multiplies the known dimensions, of which the first must be one.
func product(dimensions []number) number {
	if len(dimensions) == 0 {
		return number{}
	}
	total := dimensions[0]
	for _, d := range dimensions[1:] {
		if d.known {
			total.value *= d.value
		}
	}
	return total
}

// digits reads the usual case: a plain whole number. One past the range of
// int64 turns negative, which is what a garbage timestamp should look like.
func digits(text []byte) (int64, bool) {
	if len(text) == 0 || len(text) > 19 {
		return 0, false
	}
	var value int64
	for _, c := range text {
		c -= '0'
		if c > 9 {
			return 0, false
		}
		value = value*10 + int64(c)
	}
	return value, true
}

var (
	errNotNumber = errors.New("is not a number")
	errRounded   = errors.New("has lost digits, as a spreadsheet does to long numbers")
)

// decimal reads a number such as -12.5e3 times 10^shift, with no detour through
// a float, which cannot hold a timestamp. What is left of the fraction is cut
// off. step is the worth of the last digit that was written.
func decimal(text string, shift int) (value, step int64, err error) {
	text, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		exponent, err := strconv.ParseInt(text[at+1:], 10, 8)
		if err != nil {
			return 0, 0, errNotNumber
		}
		text, shift = text[:at], shift+int(exponent)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	written := whole + fraction
	if written == "" || strings.Trim(written, "0123456789") != "" {
		return 0, 0, errNotNumber
	}
	shift -= len(fraction)
	written = "0" + written[:max(0, len(written)+min(shift, 0))] + strings.Repeat("0", max(shift, 0))
	size, err := strconv.ParseUint(written, 10, 64)
	if err != nil {
		return 0, 0, errors.New("is out of range")
	}
	if negative {
		size = -size
	}
	return int64(size), int64(math.Pow10(min(max(shift, 0), 18))), nil
}

var groupedDigits = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.,]\d{2,3})*[.,]\d{3}$`)

// typed reads a number as a person, a locale or a spreadsheet may have spelled
// it. Where 1,234 or 1.234 could be either, it is a thousand if the unit has no
// fractions or if the separator is not the file's decimal mark.
func typed(text string, shift int, decimalComma bool) (n number, step int64, err error) {
	text = strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\u00a0\u202f'’_", r) {
			return -1
		}
		return r
	}, text)
	switch strings.ToLower(text) {
	case "", "none", "null", "n/a", "na", "nan", "-":
		return number{}, 0, nil
	}
	if hex, ok := strings.CutPrefix(text, "0x"); ok && shift == 0 {
		value, err := strconv.ParseUint(hex, 16, 64)
		if err != nil {
			return number{}, 0, errNotNumber
		}
		return known(int64(value)), 1, nil
	}
	if last := strings.LastIndexAny(text, ".,"); last >= 0 {
		mark, other := ".", ","
		if text[last] == ',' {
			mark, other = other, mark
		}
		isDecimalMark := decimalComma == (mark == ",")
		switch grouped := !strings.Contains(text, other) && groupedDigits.MatchString(text); {
		case grouped && (strings.Count(text, mark) > 1 || !isDecimalMark && (shift == 0 || mark == ",") || shift == 0 && mark == ","):
			text = strings.ReplaceAll(text, mark, "")
		default:
			text = strings.Replace(strings.ReplaceAll(text, other, ""), mark, ".", 1)
		}
	}
	value, step, err := decimal(text, shift)
	// A spreadsheet turns to an exponent at 12 digits, and then shows about six.
	if err == nil && strings.ContainsAny(text, "eE") && value >= 1e11 && step > 1000 {
		err = errRounded
	}
	return number{value, err == nil}, step, err
}

// label reads the number that ends a label such as "Agent 4", "stream 7" or
// "NVIDIA H100 (0)".
func label(text string) number {
	text = strings.TrimRight(text, ") ")
	prefix := strings.TrimRight(text, "0123456789")
	value, ok := digits([]byte(text[len(prefix):]))
	return number{value, ok}
}

// timeUnit gives the power of ten that takes a unit to nanoseconds.
func timeUnit(unit string) (shift int, ok bool) {
	switch strings.TrimSuffix(strings.TrimSuffix(unit, "ond"), "ec") {
	case "ns":
		return 0, true
	case "us":
		return 3, true
	case "ms":
		return 6, true
	case "s":
		return 9, true
	}
	return 0, false
}
