package quantity

import (
	"math"
	"strconv"
	"strings"
)

// Count prints n exactly, with thousands separators.
func Count(n uint64) string {
	text := strconv.FormatUint(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Plural prints a count with its noun, such as "1 copy" or "1,024 processes".
func Plural[N int | int64 | uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "h") || strings.HasSuffix(noun, "s"):
		noun += "es"
	case strings.HasSuffix(noun, "y"):
		noun = noun[:len(noun)-1] + "ies"
	default:
		noun += "s"
	}
	return Count(uint64(n)) + " " + noun
}

// Rate prints three digits and a decimal suffix, such as 14.6M.
func Rate(v float64) string {
	return threeDigits(v, "", "k", "M", "G", "T")
}

// Nanoseconds prints three digits and a unit, such as "9.52 us".
func Nanoseconds(ns float64) string {
	if math.Abs(ns) < 999.5 {
		return strconv.FormatFloat(ns, 'f', 0, 64) + " ns"
	}
	return threeDigits(ns/1000, " us", " ms", " s")
}

// Size prints bytes in the largest unit that ParseSize reads back exactly.
func Size(bytes uint64) string {
	suffix := ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, suffix = bytes/1024, next
	}
	return strconv.FormatUint(bytes, 10) + suffix
}

func threeDigits(v float64, units ...string) string {
	for len(units) > 1 && math.Abs(v) >= 999.5 {
		v, units = v/1000, units[1:]
	}
	decimals := 0
	switch size := math.Abs(v); {
	case size == 0:
	case size < 9.995:
		decimals = 2
	case size < 99.95:
		decimals = 1
	}
	return strconv.FormatFloat(v, 'f', decimals, 64) + units[0]
}
