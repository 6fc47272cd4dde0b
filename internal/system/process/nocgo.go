//go:build !cgo

package process

// Go turns cgo off without a word when it finds no C compiler. Every package
// with C in it imports this one, so the complaint about this line is the only one.
var _ int = "gpuspin needs cgo: install a C compiler, such as gcc, and do not set CGO_ENABLED=0"
