// A mock of the AMD kernel driver, for one process, loaded with LD_PRELOAD.
//
// The real libamdhip64 and libhsa-runtime64 run on top of it. A thread per
// hardware queue reads their packets, writes each dispatch and copy to a
// journal, and plays the kernel's part in C. No GPU code is executed.
//
// A test sets it up through the environment:
//
//   MOCK_KFD_DIR         holds topology/ (the driver's sysfs tree); gets <pid>.jsonl
//   MOCK_KFD_GPUS        the number of GPUs in that tree
//   MOCK_KFD_VRAM        bytes on each
//   MOCK_KFD_CLOCK_KHZ   the rate of the wall clock
//   MOCK_KFD_HIDE_CLOCK  1 reports that rate as 0
//   MOCK_KFD_ERRNO       why /dev/kfd cannot be opened
//   MOCK_KFD_DRI_ERRNO   why the render nodes cannot be opened
//   MOCK_KFD_WSL         1 shows the program /dev/dxg in place of /dev/kfd, as WSL2 does
//   MOCK_KFD_DROP, MOCK_KFD_DOUBLE, MOCK_KFD_HOLD
//                        which of the program's own dispatches, from 1, to complete
//                        without running, to run twice, or never to complete
//   MOCK_KFD_CORRUPT     every copy of this many bytes gets one byte wrong
#ifndef MOCK_KFD_H
#define MOCK_KFD_H

#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define FIRST_GPU_ID 1000
#define MAX_GPUS 8

// driver.c
struct settings {
  const char *dir;
  uint64_t gpus, vram, clock_khz, hide_clock, kfd_errno, dri_errno, wsl, drop, twice, hold, corrupt;
};
const struct settings *settings(void);
uint64_t host_ns(void);
uint64_t wall_clock(void);
void journal(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

// memory.c. Calls that serve an ioctl return 0 or an errno, here and below.
struct view {
  char *at;  // the byte asked for, as the mock can reach it
  uint64_t before;  // bytes of its allocation in front of it
  int owner;  // the GPU whose memory it is, or -1 for the host's
  bool coherent;
};
int memory_open(void);
bool memory_is_open_as(int fd);
uint64_t memory_doorbells(int gpu);
void *memory_at_offset(uint64_t offset);
uint64_t memory_available(int gpu);
int memory_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *args);
int memory_free(uint64_t handle);
int memory_map(uint64_t handle, const uint32_t *gpu_ids, uint32_t count, bool mapped);
struct view memory_view(int gpu, uint64_t address, uint64_t size);

// event.c
int event_create(struct kfd_ioctl_create_event_args *args);
int event_raise(void);
int event_wait(struct kfd_ioctl_wait_events_args *args);

// queue.c
#define CU_MASK_WORDS 16
struct queue {
  uint32_t id;
  int gpu;
  char *ring;
  uint64_t ring_bytes;
  _Atomic uint64_t *read_index, *write_index, *doorbell;
  bool (*step)(struct queue *);  // runs the next packet, if there is one
  char cu_mask[CU_MASK_WORDS * 8 + 1];  // in hex; empty for all
  unsigned idle_polls, unrung_polls;
  atomic_bool destroyed, asleep;
  sem_t wake;
  pthread_t thread;
};
int queue_create(struct kfd_ioctl_create_queue_args *args);
int queue_destroy(uint32_t id);
int queue_set_cu_mask(const struct kfd_ioctl_set_cu_mask_args *args);
bool queue_pause(struct queue *queue);

// compute.c and sdma.c
bool compute_step(struct queue *queue);
bool sdma_step(struct queue *queue);

// symbols.c
struct code_object {
  const char *image;  // NULL for code that the runtime placed without an ELF file
  uint64_t address;
};
struct code_object code_object_at(int gpu, uint64_t address);
unsigned code_object_machine(struct code_object object);
const char *code_object_name(struct code_object object, uint64_t address);
uint64_t code_object_address(struct code_object object, const char *name);

// kernels.c
struct span {
  uint64_t start, end;  // on the wall clock
};
struct dispatch {
  struct queue *queue;
  const hsa_kernel_dispatch_packet_t *packet;
  struct code_object object;
  const char *symbol;
  // When the kernel ran, as a profiler is told. A kernel that times itself sets
  // it, so that the mock's own work does not count as the kernel's.
  struct span *span;
};
struct span play_dispatch(struct queue *queue, const hsa_kernel_dispatch_packet_t *packet);
void play_copy(const struct queue *queue, const char *engine, uint64_t to, uint64_t from, uint64_t bytes);
const void *dispatch_arguments(const struct dispatch *dispatch, size_t size);
void dispatch_note(const struct dispatch *dispatch, const char *details);
int dispatch_runs(struct queue *queue);
void spin_ticks(const struct queue *queue, uint64_t start, uint64_t ticks);

// program.c and blit.c
void play_program(const struct dispatch *dispatch);
void play_hip_copy(const struct dispatch *dispatch);
void play_hip_fill(const struct dispatch *dispatch);
void play_rocr_copy(const struct dispatch *dispatch);

#pragma GCC visibility pop

#endif
