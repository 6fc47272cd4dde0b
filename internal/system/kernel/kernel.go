package kernel

// The kernels' symbols. Package hip finds each kernel by this name.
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
