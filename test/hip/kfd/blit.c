// The kernels with which the runtime copies and fills memory.
#include <string.h>

#include "kfd.h"

// HIP's copy kernel has kept its name and changed its parameters.
void play_hip_copy(const struct dispatch *dispatch) {
  const union {
    struct {
      uint64_t from, to, bytes;
      uint32_t remainder, unit;
      uint64_t end;
    } now;
    struct {
      uint64_t from, to, from_offset, to_offset, words_and_one;
      uint32_t remainder;
    } old;
  } *args = dispatch_arguments(dispatch, sizeof *args);
  if (args->now.end + args->now.remainder == args->now.to + args->now.bytes) {
    play_copy(dispatch->queue, "hip", args->now.to, args->now.from, args->now.bytes);
  } else {
    play_copy(dispatch->queue, "hip", args->old.to + args->old.to_offset, args->old.from + args->old.from_offset,
              (args->old.words_and_one - 1) * 4 + args->old.remainder);
  }
}

// ROCr's copy kernels have no symbols. They take a source and a target address
// for each phase of the copy, then for its end, then the size of the grid.
void play_rocr_copy(const struct dispatch *dispatch) {
  const struct {
    uint64_t from, to;
  } *phase = dispatch_arguments(dispatch, 6 * sizeof *phase);
  int end = phase[0].from % 4 == phase[0].to % 4 ? 4 : 2;
  uint64_t bytes = phase[end].from - phase[0].from;
  if (bytes == phase[end].to - phase[0].to && (uint32_t)phase[end + 1].from == dispatch->packet->grid_size_x) {
    play_copy(dispatch->queue, "rocr", phase[0].to, phase[0].from, bytes);
  } else {
    dispatch_note(dispatch, "");
  }
}

static void fill(int gpu, uint64_t to, uint64_t bytes, uint64_t pattern, uint64_t pattern_bytes) {
  if (bytes == 0) return;
  char *target = memory_view(gpu, to, bytes).at;
  const char *source = memory_view(gpu, pattern, pattern_bytes).at;
  for (uint64_t done = 0; done + pattern_bytes <= bytes; done += pattern_bytes) memcpy(target + done, source, pattern_bytes);
}

// Both forms count the pattern in units of its alignment. The old one has a
// pointer for each size of unit, of which one is set.
void play_hip_fill(const struct dispatch *dispatch) {
  const union {
    struct {
      uint64_t to, pattern;
      uint32_t pattern_units, unit;
      uint64_t end;
    } now;
    struct {
      uint64_t to[4], pattern;
      uint32_t pattern_units;
      uint64_t offset_units, patterns;
    } old;
  } *args = dispatch_arguments(dispatch, sizeof args->now);
  int gpu = dispatch->queue->gpu;
  dispatch_note(dispatch, "");
  if (args->now.to && args->now.pattern) {
    fill(gpu, args->now.to, args->now.end - args->now.to, args->now.pattern, args->now.pattern_units * args->now.unit);
    return;
  }
  for (unsigned shift = 0; shift < 4; shift++) {
    if (!args->old.to[shift]) continue;
    uint64_t pattern_bytes = (uint64_t)args->old.pattern_units << shift;
    fill(gpu, args->old.to[shift] + (args->old.offset_units << shift), args->old.patterns * pattern_bytes, args->old.pattern, pattern_bytes);
  }
}
