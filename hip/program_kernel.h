// The contract between the host and the kernel of stress programs. Each load in
// a program makes a copy of that kernel, with a name and settings of its own.
// Device code includes this file, so it includes only ledger.h.
#ifndef GPUSPIN_PROGRAM_KERNEL_H
#define GPUSPIN_PROGRAM_KERNEL_H

#ifndef GPUSPIN_LEDGER_H
#include "ledger.h"
#endif

// What one run signs. Its place in the ledger is its ticket: the number of kernels that started before it.
typedef struct {
  gs_u64 start, end;  // wall clock ticks
  gs_u32 id, tag;
  gs_u32 checksum;  // sum = sum * 31 + word, over the arguments after the header
  gs_u32 read;  // first word * 31 + last word of the buffer that it reads, or 0
  gs_u32 grid[3], shared_bytes;
  gs_u32 block[3];
  gs_u32 started;  // tickets taken by its end. It is written last, and is never 0.
} gs_program_record;

// The first 64 bytes of the arguments. internal/stress/ptx/kernel.ptx has these offsets too.
typedef struct {
  gs_program_record *records;
  gs_u32 *counters;  // on the device; the first one hands out tickets
  const gs_u32 *reads;  // or NULL
  gs_u64 condition;  // the handle of the while node that the kernel ends
  gs_u32 capacity;  // of records: a kernel with a later ticket signs nothing
  gs_u32 tag;
  gs_u32 spin;  // wall clock ticks
  gs_u32 last_word;  // of reads
  gs_u32 passes;  // of the while node, or 0
  gs_u32 counter;  // counts those passes
  gs_u32 unused[2];
} gs_program_args;

// What is compiled into one copy of the kernel. The CPU device takes this as its module.
typedef struct {
  gs_u32 id;
  gs_u32 words;  // of its arguments, the header included
  gs_program_args args;  // stand in for the arguments if it takes none
} gs_program_code;

#endif
