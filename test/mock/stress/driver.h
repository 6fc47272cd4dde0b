// A stand-in for CUDA's driver that runs stress programs on the CPU device.
// ../stress.go lists the faults that can be planted in it.
#ifndef GPUSPIN_MOCK_DRIVER_H
#define GPUSPIN_MOCK_DRIVER_H

#define _GNU_SOURCE
#include "../../../hip/cpu.h"

// planted reports whether the test has asked for a fault.
bool planted(const char *fault);

// late.c: launches that reach the CPU device late.

int late_launch(const gs_any_launch *launch, void *stream);
int late_record(void *event, void *stream);
int late_wait(void *stream, void *event);
// flushed submits what is held back for a stream or an event, and returns it.
// The default stream stands for all of them.
void *flushed(void *handle);

// module.c

int module_load(void **module, const char *ptx);
int module_function(void **function, void *module, const char *name);
int module_unload(void *module);
// kept_name_changed reads the name that this thread last looked up, and forgets it.
bool kept_name_changed(void);

#endif
