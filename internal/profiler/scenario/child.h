#ifndef GPUSPIN_SCENARIO_CHILD_H
#define GPUSPIN_SCENARIO_CHILD_H

// Starts argv in a process group of its own, with no input or output but its
// standard error, which goes to the file log. Returns 0 or an errno value.
int gs_spawn(int *pid, char *const argv[], char *const env[], const char *log);

#endif
