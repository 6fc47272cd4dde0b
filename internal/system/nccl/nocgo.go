//go:build !cgo

package nccl

// With no file left, this package would stop the build before process says why.
import _ "github.com/gpuspin/gpuspin/internal/system/process"
