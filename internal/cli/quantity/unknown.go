package quantity

import "fmt"

// Unknown stands for a figure that a run should have and did not observe.
const Unknown = "unknown"

// OrUnknown prints a value that may not have been observed.
func OrUnknown[T ~int | ~int64 | ~uint64 | ~float64 | ~string](value *T) string {
	if value == nil {
		return Unknown
	}
	return fmt.Sprint(*value)
}
