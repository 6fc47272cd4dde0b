// The packets of a compute queue (HSA's architected queuing language). They run
// one at a time, as if each had its barrier bit set.
#include <hsa/amd_hsa_signal.h>
#include <string.h>

#include "kfd.h"

#define DOORBELL_WAIT 220  // polls: some tens of milliseconds

// AMD's own packet types. Older headers lack the second.
enum { VENDOR_PM4 = 1, VENDOR_BARRIER_VALUE = 2 };

struct vendor_packet {
  uint16_t header;
  uint8_t format, reserved0[5];
  hsa_signal_t signal;
  int64_t value, mask;
  uint32_t condition, reserved1[5];
  hsa_signal_t completion_signal;
};

union packet {
  uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  struct vendor_packet vendor;
};
_Static_assert(sizeof(union packet) == 64, "a slot of the ring");

static int64_t value_of(hsa_signal_t signal) {
  return __atomic_load_n(&((amd_signal_t *)signal.handle)->value, __ATOMIC_ACQUIRE);
}

static bool barrier_open(const hsa_barrier_and_packet_t *barrier, bool any) {
  int named = 0, zero = 0;
  for (size_t i = 0; i < sizeof barrier->dep_signal / sizeof *barrier->dep_signal; i++) {
    if (!barrier->dep_signal[i].handle) continue;
    named++;
    zero += value_of(barrier->dep_signal[i]) == 0;
  }
  return any ? zero > 0 : zero == named;
}

static bool value_reached(const struct vendor_packet *packet) {
  if (!packet->signal.handle) return true;
  int64_t value = value_of(packet->signal) & packet->mask;
  switch (packet->condition) {
    case HSA_SIGNAL_CONDITION_EQ: return value == packet->value;
    case HSA_SIGNAL_CONDITION_NE: return value != packet->value;
    case HSA_SIGNAL_CONDITION_LT: return value < packet->value;
    case HSA_SIGNAL_CONDITION_GTE: return value >= packet->value;
    default: fault("unknown barrier condition %u", packet->condition);
  }
}

static bool ready(const union packet *packet) {
  switch (packet->header & 0xff) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH: return true;
    case HSA_PACKET_TYPE_BARRIER_AND: return barrier_open(&packet->barrier, false);
    case HSA_PACKET_TYPE_BARRIER_OR: return barrier_open(&packet->barrier, true);
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
      if (packet->vendor.format == VENDOR_PM4) return true;  // a cache flush
      if (packet->vendor.format == VENDOR_BARRIER_VALUE) return value_reached(&packet->vendor);
  }
  fault("unknown packet: header %#x, format %u", packet->header, packet->vendor.format);
}

static void complete(hsa_signal_t handle, struct span span) {
  amd_signal_t *signal = (amd_signal_t *)handle.handle;
  if (!signal) return;
  // The signal may be freed as soon as its value falls.
  bool interrupt = signal->event_mailbox_ptr != 0;
  signal->start_ts = span.start;
  signal->end_ts = span.end;
  __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
  if (interrupt) event_raise();
}

bool compute_step(struct queue *queue) {
  uint64_t index = *queue->read_index;
  if (index >= *queue->write_index) return false;
  union packet *slot = (union packet *)queue->ring + index % (queue->ring_bytes / sizeof *slot);
  // The write index moves when a slot is claimed, and the header when it is filled.
  if ((__atomic_load_n(&slot->header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID) return false;
  // HIP copies some packets header first, so only the doorbell says that one is
  // whole. Streams that share a queue can ring out of order, though, and a poll
  // may miss the higher ring. So an old packet is taken without one.
  if (*queue->doorbell + 1 <= index && queue->unrung_polls++ < DOORBELL_WAIT) return false;
  union packet packet = *slot;
  if (!ready(&packet)) return false;

  uint64_t now = wall_clock();
  struct span span = {now, now + 1};
  if ((packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH) span = play_dispatch(queue, &packet.dispatch);
  if (queue->destroyed) return false;
  __atomic_store_n(&slot->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
  queue->unrung_polls = 0;
  *queue->read_index = index + 1;
  complete(packet.dispatch.completion_signal, span);  // all types keep it in one place
  return true;
}
