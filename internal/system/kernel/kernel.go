package kernel

// The kernels' symbols. They repeat those of hip/kernels.h for code that
// builds without cgo, and a test in package hip keeps the two equal.
const (
	// Spin spins and signs the ledger.
	Spin = "gpuspin_spin"
	// Bare only spins. ROCm's own tests look for this C++ symbol.
	Bare = "_Z27reproducible_dispatch_countj"
	// Copy copies memory.
	Copy = "gpuspin_copy"
	// Add adds two arrays.
	Add = "gpuspin_add"
)
