// Turns the MPICH that it is linked with into Cray's, as far as its banner and
// its refusal to start with GPU support on and no GTL library.
#include <stdio.h>
#include <stdlib.h>

int PMPI_Init_thread(int *argc, char ***argv, int wanted, int *given);

int MPI_Get_library_version(char *text, int *length) {
  *length = sprintf(text, "MPI VERSION    : CRAY MPICH version 9.0.1.498 (ANL base 4.1.2)\n");
  return 0;
}

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
  const char *support = getenv("MPICH_GPU_SUPPORT_ENABLED");
  if (support && atoi(support)) {
    fputs("GPU_SUPPORT_ENABLED is requested, but GTL library is not linked\n", stderr);
    exit(255);
  }
  return PMPI_Init_thread(argc, argv, wanted, given);
}
