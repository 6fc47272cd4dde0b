// The interpreter of stress programs. The Go side has unrolled a program into
// steps and found it legal, so each step here is one or two vendor calls.
#ifndef GPUSPIN_PROGRAM_H
#define GPUSPIN_PROGRAM_H

#include <pthread.h>

#include "marker.h"
#include "program_kernel.h"
#include "runtime.h"

enum { GS_MOST_SYMBOL = 8192 };

typedef enum {
  GS_DO_NOTHING,
  GS_DO_LOAD,
  GS_DO_LOAD_AND_OVERWRITE,
  GS_DO_UNLOAD,
  GS_DO_LAUNCH,
  GS_DO_LAUNCH_COOPERATIVE,
  GS_DO_STREAM,
  GS_DO_STREAM_PRIORITY,
  GS_DO_STREAM_PARTITION,
  GS_DO_EVENT,
  GS_DO_RECORD,
  GS_DO_WAIT,
  GS_DO_SYNC_STREAM,
  GS_DO_SYNC_EVENT,
  GS_DO_DESTROY_STREAM,
  GS_DO_DESTROY_EVENT,
  GS_DO_DESTROY_GRAPH,
  GS_DO_DESTROY_EXEC,
  GS_DO_COPY_TO_DEVICE,
  GS_DO_COPY_TO_HOST,
  GS_DO_COPY_ON_DEVICE,
  GS_DO_MEMSET,
  GS_DO_CHECK,
  GS_DO_CALLBACK,
  GS_DO_GRAPH,
  GS_DO_KERNEL_NODE,
  GS_DO_EMPTY_NODE,
  GS_DO_CHILD_NODE,
  GS_DO_IF_NODE,
  GS_DO_WHILE_NODE,
  GS_DO_BEGIN_CAPTURE,
  GS_DO_END_CAPTURE,
  GS_DO_CLONE,
  GS_DO_INSTANTIATE,
  GS_DO_REPLAY,
  GS_DO_SET_NODE,
  GS_DO_EDIT_NODE,
  GS_DO_UPDATE,
  GS_DO_ENABLE,
  GS_DO_DISABLE,
  GS_DO_MARK,
  GS_DO_PUSH,
  GS_DO_POP,
  GS_DO_BEGIN_RANGE,
  GS_DO_END_RANGE,
  GS_DO_PAUSE,
  GS_DO_RESUME,
  GS_DO_START,
  GS_DO_JOIN,
} gs_step_code;

// What a name in the program stands for.
typedef struct {
  void *handle;
  // A kernel's module, or the graph that takes a graph's or conditional node's nodes.
  void *holder;
  gs_range range;
  // release is the step that would free it, or nothing once it is freed.
  gs_step_code release;
} gs_object;

typedef struct gs_program gs_program;

typedef struct {
  gs_step_code code;
  int number;
  gs_object *objects[3];  // in the order of the operands
  gs_program *program;

  // For a kernel. The launch lacks its function and parameters.
  gs_any_launch launch;
  gs_program_args args;
  unsigned arg_words;
  gs_u32 pattern;  // the first word after the header

  void *to, *from;
  size_t bytes;
  const char *text;  // a marker's, or a kernel's symbol
  const void *image;
  // A node's dependencies, or the threads to start or join.
  gs_object **after;
  int first, count;
  unsigned stream_flags;
} gs_step;

typedef struct {
  gs_program *program;
  gs_step *steps;
  size_t count;
  int64_t *bounds;  // the beginning of each step and the end of the last, or NULL if they are not timed
  pthread_t handle;
  // Other threads read these.
  gs_probe probe;
  uint64_t next, id;
  // Those are written at every call, so no two threads may have them in one cache line.
  char apart[128];
} gs_program_thread;

// What one host function or check signed. See model.HostRecord.
typedef struct {
  gs_u32 tag, checksum, whole, newest;
} gs_host_record;

struct gs_program {
  const gs_device *device;
  const gs_partition *partitions;
  gs_program_thread *threads;
  gs_object *objects;
  size_t object_count;
  gs_program_record *records;
  gs_u32 capacity;
  gs_u32 *counters;
  size_t counter_count;

  uint64_t stop;
  pthread_mutex_t lock;
  pthread_cond_t ended;
  // All of these are under the lock.
  gs_host_record *host_records;
  size_t host_count, host_capacity;
  gs_u32 whole, newest;
  bool over;
  gs_status failure;
  const gs_program_thread *failed;
  int64_t start, end;
};

// gs_program_supports reports whether the runtime has the calls for a step that only some features need.
bool gs_program_supports(const gs_runtime *runtime, gs_step_code code);

// gs_program_alloc gives host memory that a running kernel's stores reach, or device memory.
gs_status gs_program_alloc(const gs_device *device, bool on_host, size_t bytes, void **memory);
void gs_name_built_in_streams(gs_object *shared, gs_object *per_thread);

// gs_program_start runs the program on threads of its own.
gs_status gs_program_start(gs_program *program);
// gs_program_wait reports whether the program has ended or failed, and waits that long at most.
bool gs_program_wait(gs_program *program, int64_t ns);
// gs_program_failure returns the first call that failed, and the index of its thread.
gs_status gs_program_failure(gs_program *program, size_t *thread);
// gs_program_release frees the objects that a program left when it ended.
gs_status gs_program_release(gs_program *program);

// While the guard is on, a crash on a thread that is not Go's stops only that
// thread, so that the program which caused it can be reported. gs_crash is its
// signal or 0, and gs_crashed_thread its id.
void gs_guard_crashes(bool on);
int gs_crash(void);
uint64_t gs_crashed_thread(void);

// In program_step.c.
gs_status gs_step_run(gs_step *step);
// In program.c.
gs_status gs_threads_start(gs_program *program, int first, int count);
void gs_threads_join(gs_program *program, int first, int count);
void gs_host_sign(void *step);

#endif
