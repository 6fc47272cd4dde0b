// What each kernel does, in C: the project's own here, the stress kernel in
// program.c, and the runtime's in blit.c.
// test/emulator holds the real machine code to the same behaviour.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../../../hip/ledger.h"
#include "kfd.h"

#define SHADER_MHZ 1700

const void *dispatch_arguments(const struct dispatch *dispatch, size_t size) {
  return memory_view(dispatch->queue->gpu, (uintptr_t)dispatch->packet->kernarg_address, size).at;
}

// details is more JSON members, each with a comma in front.
void dispatch_note(const struct dispatch *dispatch, const char *details) {
  const hsa_kernel_dispatch_packet_t *packet = dispatch->packet;
  journal("{\"kind\":\"dispatch\",\"gpu\":%d,\"queue\":%u,\"mask\":\"%s\",\"symbol\":\"%s\",\"machine\":%u,\"header\":%u,"
          "\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u],\"ns\":%" PRIu64 "%s}\n",
          dispatch->queue->gpu, dispatch->queue->id, dispatch->queue->cu_mask, dispatch->symbol,
          code_object_machine(dispatch->object), packet->header, packet->grid_size_x, packet->grid_size_y,
          packet->grid_size_z, packet->workgroup_size_x, packet->workgroup_size_y, packet->workgroup_size_z, host_ns(),
          details);
}

void play_copy(const struct queue *queue, const char *engine, uint64_t to, uint64_t from, uint64_t bytes) {
  if (bytes == 0) return;
  struct view target = memory_view(queue->gpu, to, bytes), source = memory_view(queue->gpu, from, bytes);
  journal("{\"kind\":\"copy\",\"gpu\":%d,\"queue\":%u,\"engine\":\"%s\",\"from\":%d,\"to\":%d,\"bytes\":%" PRIu64
          ",\"code\":%s}\n",
          queue->gpu, queue->id, engine, source.owner, target.owner, bytes,
          bytes >= 4 && memcmp(source.at, "\177ELF", 4) == 0 ? "true" : "false");
  memmove(target.at, source.at, bytes);
  if (bytes == settings()->corrupt) target.at[bytes / 2]++;
}

void spin_ticks(const struct queue *queue, uint64_t start, uint64_t ticks) {
  for (uint64_t passed; (passed = wall_clock() - start) < ticks && !queue->destroyed;) {
    if (ticks - passed > 2 * settings()->clock_khz) usleep(1000);
  }
}

static uint64_t ticks_of_cycles(uint64_t cycles) {
  uint64_t sleeps = cycles / 64 + (cycles > 64 ? cycles % 64 : 0);
  return sleeps * 64 * settings()->clock_khz / (SHADER_MHZ * 1000);
}

// How often the next of the program's own dispatches runs.
int dispatch_runs(struct queue *queue) {
  static _Atomic uint64_t seen;
  uint64_t number = ++seen;
  if (number == settings()->hold) {
    while (queue_pause(queue)) {}
    return 0;
  }
  return number == settings()->drop ? 0 : number == settings()->twice ? 2 : 1;
}

static void sign_ledger(const struct dispatch *dispatch, const gs_spin_args *args) {
  int gpu = dispatch->queue->gpu;
  uint64_t counter = code_object_address(dispatch->object, "gpuspin_counters") +
                     (uint64_t)args->counter * GS_COUNTER_STRIDE * sizeof(gs_u32);
  gs_u32 slot = __atomic_fetch_add((gs_u32 *)memory_view(gpu, counter, sizeof slot).at, 1, __ATOMIC_RELAXED);
  uint64_t start = wall_clock();
  spin_ticks(dispatch->queue, start, args->flags & GS_SPIN_WALL_CLOCK ? args->spin : ticks_of_cycles(args->spin));
  if (dispatch->queue->destroyed) return;

  uint64_t duration = wall_clock() - start, lap = GS_LAP(slot, args->ring_shift) << GS_LAP_SHIFT;
  *dispatch->span = (struct span){start, start + duration + 1};
  if (duration > GS_DURATION_MASK) duration = GS_DURATION_MASK;
  uint64_t address = (uintptr_t)(args->ring + slot % (1u << args->ring_shift));
  gs_record *record = (gs_record *)memory_view(gpu, address, sizeof *record).at;
  // The kernel's stores are relaxed, so they may land in this order too.
  __atomic_store_n(&record->duration, lap | (args->id & GS_ID_MASK) << GS_ID_SHIFT | duration, __ATOMIC_RELEASE);
  __atomic_store_n(&record->start, lap | (start & GS_START_MASK), __ATOMIC_RELEASE);
}

static void play_spin(const struct dispatch *dispatch) {
  gs_spin_args args = *(const gs_spin_args *)dispatch_arguments(dispatch, sizeof args);
  if (args.counter >= GS_MAX_STREAMS || args.ring_shift > 24) fault("counter %u, shift %u", args.counter, args.ring_shift);
  struct view ring = memory_view(dispatch->queue->gpu, (uintptr_t)args.ring, sizeof(gs_record) << args.ring_shift);
  char details[256];
  snprintf(details, sizeof details, ",\"spin\":%llu,\"counter\":%u,\"id\":%u,\"shift\":%u,\"flags\":%u,\"coherent\":%s",
           args.spin, args.counter, args.id, args.ring_shift, args.flags,
           ring.owner < 0 && ring.coherent ? "true" : "false");
  dispatch_note(dispatch, details);
  for (int runs = dispatch_runs(dispatch->queue); runs > 0; runs--) sign_ledger(dispatch, &args);
}

static void play_bare(const struct dispatch *dispatch) {
  uint32_t cycles = *(const uint32_t *)dispatch_arguments(dispatch, sizeof cycles);
  char details[32];
  snprintf(details, sizeof details, ",\"spin\":%u", cycles);
  dispatch_note(dispatch, details);
  spin_ticks(dispatch->queue, wall_clock(), dispatch_runs(dispatch->queue) * ticks_of_cycles(cycles));
}

static void play_copy_kernel(const struct dispatch *dispatch) {
  gs_copy_args args = *(const gs_copy_args *)dispatch_arguments(dispatch, sizeof args);
  // The real kernel would skip or repeat bytes, or fault.
  if (args.block != dispatch->packet->workgroup_size_x || args.threads != dispatch->packet->grid_size_x ||
      ((uintptr_t)args.to | (uintptr_t)args.from) % 16) {
    fault("%s: its arguments do not match its grid, or a pointer is not aligned", dispatch->symbol);
  }
  dispatch_note(dispatch, "");
  for (int runs = dispatch_runs(dispatch->queue); runs > 0; runs--) {
    play_copy(dispatch->queue, "kernel", (uintptr_t)args.to, (uintptr_t)args.from, args.bytes);
  }
}

// Tests fail on any such dispatch in the journal.
static void play_unknown(const struct dispatch *dispatch) { dispatch_note(dispatch, ""); }

struct span play_dispatch(struct queue *queue, const hsa_kernel_dispatch_packet_t *packet) {
  static const struct {
    const char *symbol;
    void (*play)(const struct dispatch *);
  } kernels[] = {
      {GS_SPIN_SYMBOL ".kd", play_spin},
      {GS_BARE_SYMBOL ".kd", play_bare},
      {GS_COPY_SYMBOL ".kd", play_copy_kernel},
      {"gpuspin_program.kd", play_program},
      {"__amd_rocclr_copyBuffer.kd", play_hip_copy},
      {"__amd_rocclr_fillBufferAligned.kd", play_hip_fill},
      {"", play_rocr_copy},
  };
  struct span span = {wall_clock(), 0};
  struct dispatch dispatch = {
      .queue = queue, .packet = packet, .object = code_object_at(queue->gpu, packet->kernel_object), .span = &span};
  dispatch.symbol = code_object_name(dispatch.object, packet->kernel_object);
  void (*play)(const struct dispatch *) = play_unknown;
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++) {
    if (strcmp(dispatch.symbol, kernels[i].symbol) == 0) play = kernels[i].play;
  }
  play(&dispatch);
  if (!span.end) span.end = wall_clock() + 1;
  return span;
}
