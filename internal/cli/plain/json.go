package plain

import (
	"encoding/json"
	"io"
)

// JSON writes value indented, with names such as k<float> as they are spelt.
func JSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
