//go:build !cgo

package mpi

// Package process stops the build first, and says that it needs a C compiler.
import _ "github.com/gpuspin/gpuspin/internal/system/process"
