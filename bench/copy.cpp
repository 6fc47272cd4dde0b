// The baseline for `gpuspin copy`: a plain loop of asynchronous copies on the
// vendor's runtime, with no events and no check. It builds with nvcc and hipcc.
//
//   native-copy DIRECTION,BYTES,STREAMS,ITERATIONS,TRAIT...
//
// It prints gigabytes a second for each case. DIRECTION is h2d, d2h, both or d2d.
// As in gpuspin, each direction has a thread, and each stream its own buffers
// and one copy of warm-up. TRAIT is plain for the baseline. Any other changes one
// thing, which shows what that thing costs:
//
//   pageable  the host's memory is not pinned
//   events    an event without a time on each stream after every 64 MiB or 1,024 copies
//   stamps    an event with a time on each stream after every 4 MiB or 256 copies
//   cycle     copies land side by side in 16 MiB, and then begin again
//   offsets   each copy reads from one of 31 pages in turn
//   random    the sources hold random bytes
//   rest      the device idles for 25 ms before the start
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "runtime.h"

#ifdef __HIPCC__
#define HOST_ALLOC(memory, bytes) hipHostMalloc(memory, bytes, hipHostMallocDefault)
#define HOST_FREE hipHostFree
#else
#define HOST_ALLOC(memory, bytes) cudaHostAlloc(memory, bytes, cudaHostAllocDefault)
#define HOST_FREE cudaFreeHost
#endif

using Clock = std::chrono::steady_clock;
using Kind = GPU(MemcpyKind);

constexpr size_t kPage = 4096, kMiB = 1 << 20;

struct Case {
  size_t bytes, streams, iterations;
  std::string trait;

  size_t copies_in(size_t total, size_t most) const { return std::clamp<size_t>(total / bytes, 1, most); }
  size_t window() const { return trait == "events" ? copies_in(64 * kMiB, 1024) : trait == "stamps" ? copies_in(4 * kMiB, 256) : 0; }
  size_t slots() const { return trait == "cycle" ? copies_in(16 * kMiB, 1024) : 1; }
  size_t starts() const { return trait == "offsets" ? 31 : 1; }
};

struct Lane {
  GPU(Stream_t) stream;
  GPU(Event_t) event;
  char *to, *from;
};

static char *allocate(const Case &c, bool on_host, size_t bytes) {
  void *memory = nullptr;
  if (!on_host) {
    CHECK(GPU(Malloc)(&memory, bytes));
    return static_cast<char *>(memory);
  }
  if (c.trait != "pageable") {
    CHECK(HOST_ALLOC(&memory, bytes));
  } else if (posix_memalign(&memory, kPage, bytes) != 0) {
    std::fputs("native-copy: out of memory\n", stderr);
    std::_Exit(3);
  }
  return static_cast<char *>(std::memset(memory, 1, bytes));
}

static void release(const Case &c, bool on_host, void *memory) {
  if (on_host && c.trait == "pageable") return std::free(memory);
  CHECK(on_host ? HOST_FREE(memory) : GPU(Free)(memory));
}

static void randomise(char *source, size_t bytes) {
  std::vector<unsigned long> words(kMiB / sizeof(unsigned long));
  std::generate(words.begin(), words.end(), std::mt19937_64());
  for (size_t at = 0; at < bytes; at += kMiB) {
    CHECK(GPU(Memcpy)(source + at, words.data(), std::min(kMiB, bytes - at), GPU(MemcpyDefault)));
  }
  CHECK(GPU(DeviceSynchronize)());
}

static Lane open_lane(const Case &c, Kind kind) {
  Lane lane{};
  CHECK(GPU(StreamCreateWithFlags)(&lane.stream, GPU(StreamNonBlocking)));
  if (c.window()) CHECK(GPU(EventCreateWithFlags)(&lane.event, c.trait == "events" ? GPU(EventDisableTiming) : GPU(EventDefault)));
  lane.from = allocate(c, kind == GPU(MemcpyHostToDevice), c.bytes + (c.starts() - 1) * kPage);
  lane.to = allocate(c, kind == GPU(MemcpyDeviceToHost), c.bytes * c.slots());
  if (c.trait == "random") randomise(lane.from, c.bytes);
  return lane;
}

static void close_lane(const Case &c, Kind kind, const Lane &lane) {
  release(c, kind == GPU(MemcpyHostToDevice), lane.from);
  release(c, kind == GPU(MemcpyDeviceToHost), lane.to);
  if (lane.event) CHECK(GPU(EventDestroy)(lane.event));
  CHECK(GPU(StreamDestroy)(lane.stream));
}

static void copy(const Case &c, const std::vector<Lane> &lanes, Kind kind, size_t rounds) {
  const size_t window = c.window(), slots = c.slots(), starts = c.starts();
  for (size_t round = 0; round < rounds; round++) {
    const size_t to = round % slots * c.bytes, from = round % starts * kPage;
    for (const Lane &lane : lanes) CHECK(GPU(MemcpyAsync)(lane.to + to, lane.from + from, c.bytes, kind, lane.stream));
    if (window == 0 || (round + 1) % window != 0) continue;
    for (const Lane &lane : lanes) CHECK(GPU(EventRecord)(lane.event, lane.stream));
  }
  for (const Lane &lane : lanes) CHECK(GPU(StreamSynchronize)(lane.stream));
}

static double rate(const Case &c, const std::vector<Kind> &kinds) {
  std::atomic<size_t> ready{0};
  std::atomic<bool> started{false};
  std::vector<Clock::time_point> ends(kinds.size());
  std::vector<std::vector<Lane>> lanes(kinds.size());
  std::vector<std::thread> threads;
  for (size_t i = 0; i < kinds.size(); i++) {
    threads.emplace_back([&, i] {
      while (lanes[i].size() < c.streams) lanes[i].push_back(open_lane(c, kinds[i]));
      copy(c, lanes[i], kinds[i], 1);
      ready++;
      while (!started) std::this_thread::yield();
      copy(c, lanes[i], kinds[i], c.iterations);
      ends[i] = Clock::now();
    });
  }
  while (ready < kinds.size()) std::this_thread::yield();
  if (c.trait == "rest") std::this_thread::sleep_for(std::chrono::milliseconds(25));
  const Clock::time_point start = Clock::now();
  started = true;
  for (std::thread &thread : threads) thread.join();
  for (size_t i = 0; i < kinds.size(); i++) {
    for (const Lane &lane : lanes[i]) close_lane(c, kinds[i], lane);
  }
  const std::chrono::duration<double, std::nano> took = *std::max_element(ends.begin(), ends.end()) - start;
  return double(c.bytes) * c.streams * c.iterations * kinds.size() / took.count();
}

static std::vector<Kind> kinds_of(const std::string &direction) {
  if (direction == "h2d") return {GPU(MemcpyHostToDevice)};
  if (direction == "d2h") return {GPU(MemcpyDeviceToHost)};
  if (direction == "both") return {GPU(MemcpyHostToDevice), GPU(MemcpyDeviceToHost)};
  if (direction == "d2d") return {GPU(MemcpyDeviceToDevice)};
  return {};
}

int main(int argc, char **argv) {
  const std::set<std::string> traits = {"plain", "pageable", "events", "stamps", "cycle", "offsets", "random", "rest"};
  for (int i = 1; i < argc; i++) {
    Case c;
    char direction[16], trait[16];
    if (std::sscanf(argv[i], "%15[^,],%zu,%zu,%zu,%15s", direction, &c.bytes, &c.streams, &c.iterations, trait) != 5) break;
    c.trait = trait;
    if (kinds_of(direction).empty() || !traits.count(c.trait) || !c.bytes || !c.streams || !c.iterations) break;
    std::printf("%.6f\n", rate(c, kinds_of(direction)));
    if (i == argc - 1) return 0;
  }
  std::fputs("usage: native-copy h2d|d2h|both|d2d,BYTES,STREAMS,ITERATIONS,plain|TRAIT...\n", stderr);
  return 2;
}
