package results

// Job describes the launcher that started the writer, if one did.
type Job struct {
	// ID is the same on all ranks of a job. It is nil when there is no MPI and
	// the launcher's variables do not tell one job from another.
	ID *string `json:"id"`
	// Launcher is openmpi, mpich, torchrun, slurm, pals or flux, or mpi where
	// only MPI knew the rank.
	Launcher  string `json:"launcher"`
	Rank      int    `json:"rank"`
	Size      int    `json:"size"`
	LocalRank int    `json:"local_rank"`
	LocalSize int    `json:"local_size"`
	// MPI is the library's name and version, and nil if none was loaded.
	MPI *string `json:"mpi"`
	// StartedTogether is true only if the ranks met at a barrier.
	StartedTogether bool `json:"started_together"`
	// Gathered is true if rank 0's result holds the runs of the other ranks,
	// except those that are Missing.
	Gathered bool  `json:"gathered"`
	Missing  []int `json:"missing,omitempty"`
}

// Binding is where a worker was pinned.
type Binding struct {
	// CPUs is a list such as 0-4,40-44.
	CPUs string `json:"cpus"`
	// MemoryNode is nil unless the worker's memory was bound to one NUMA node.
	MemoryNode *int `json:"memory_node"`
}
