//go:build !cgo

package cupti

// With no file left, this package would stop the build before process says why.
import _ "github.com/gpuspin/gpuspin/internal/system/process"
