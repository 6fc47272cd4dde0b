// The baseline for graphs with overlap, which only CUDA has. It replays
// gpuspin's own kernel from one thread. The kernel writes its records, but
// nothing reads them or holds the launches back; the count is checked at the end.
//
//   native-graph PTX REPLAYS PARTITIONS,STREAMS,GRID,GRAPH_SIZE,LEDGER...
//
// REPLAYS is over all streams. It prints dispatches a second for each case.
// With a LEDGER of 0 the kernel is the empty one, which shows the card's own limit.
#include <cuda.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "../hip/ledger.h"

#define CHECK(call)                                       \
  if (CUresult status = (call)) {                         \
    std::fprintf(stderr, "%s: error %d\n", #call, status); \
    std::_Exit(3);                                        \
  }

constexpr unsigned kRingShift = 16;

struct Case {
  unsigned partitions, streams, grid, graph_size, ledger;
};

struct Lane {
  CUstream stream;
  CUgraphExec graph;
  gs_record *ring;
};

static std::vector<CUgreenCtx> partition(CUdevice device, unsigned count) {
  std::vector<CUgreenCtx> contexts(count);
  if (count == 0) return contexts;
  std::vector<CUdevResource> groups(count);
  CUdevResource whole, rest;
  CHECK(cuDeviceGetDevResource(device, &whole, CU_DEV_RESOURCE_TYPE_SM));
  for (unsigned share = whole.sm.smCount / count, made = 0; made != count; share--) {
    made = count;
    CHECK(share ? cuDevSmResourceSplitByCount(groups.data(), &made, &whole, &rest, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, share)
                : CUDA_ERROR_INVALID_VALUE);
  }
  for (unsigned p = 0; p < count; p++) {
    CUdevResourceDesc description;
    CHECK(cuDevResourceGenerateDesc(&description, &groups[p], 1));
    CHECK(cuGreenCtxCreate(&contexts[p], description, device, CU_GREEN_CTX_DEFAULT_STREAM));
  }
  return contexts;
}

static void build(const Case &c, CUfunction kernel, unsigned index, Lane &lane) {
  CHECK(cuMemHostAlloc(reinterpret_cast<void **>(&lane.ring), sizeof(gs_record) << kRingShift, CU_MEMHOSTALLOC_DEVICEMAP));
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{c.grid, 1, 1, 32, 1, 1, 0, lane.stream, &overlap, 1};
  gs_spin_args args{lane.ring, 0, index, 0, kRingShift, 0};
  void *params[] = {&args.ring, &args.spin, &args.counter, &args.id, &args.ring_shift, &args.flags};
  void *no_spin[] = {&args.flags};
  CUgraph graph;
  CHECK(cuStreamBeginCapture(lane.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  for (; args.id < c.graph_size; args.id++) CHECK(cuLaunchKernelEx(&config, kernel, c.ledger ? params : no_spin, nullptr));
  CHECK(cuStreamEndCapture(lane.stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&lane.graph, graph, 0));
  CHECK(cuGraphDestroy(graph));
}

static void replay(const std::vector<Lane> &lanes, unsigned long rounds) {
  while (rounds-- > 0) {
    for (const Lane &lane : lanes) CHECK(cuGraphLaunch(lane.graph, lane.stream));
  }
  for (const Lane &lane : lanes) CHECK(cuStreamSynchronize(lane.stream));
}

static double rate(CUdevice device, const char *ptx, unsigned long replays, const Case &c) {
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr counters;
  CHECK(cuModuleLoad(&module, ptx));
  CHECK(cuModuleGetFunction(&kernel, module, c.ledger ? GS_SPIN_SYMBOL : GS_BARE_SYMBOL));
  CHECK(cuModuleGetGlobal(&counters, nullptr, module, GS_COUNTERS_SYMBOL));
  std::vector<CUgreenCtx> contexts = partition(device, c.partitions);
  std::vector<Lane> lanes(c.streams);
  for (unsigned s = 0; s < c.streams; s++) {
    CHECK(c.partitions ? cuGreenCtxStreamCreate(&lanes[s].stream, contexts[s % c.partitions], CU_STREAM_NON_BLOCKING, 0)
                       : cuStreamCreate(&lanes[s].stream, CU_STREAM_NON_BLOCKING));
    build(c, kernel, s, lanes[s]);
  }

  const unsigned long warmup = 2, rounds = replays / c.streams;
  replay(lanes, warmup);
  auto start = std::chrono::steady_clock::now();
  replay(lanes, rounds);
  std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  for (unsigned s = 0; s < c.streams; s++) {
    gs_u32 executed;
    CHECK(cuMemcpyDtoH(&executed, counters + (s * GS_COUNTER_STRIDE + 1) * sizeof executed, sizeof executed));
    CHECK(!c.ledger || executed == gs_u32((warmup + rounds) * c.graph_size) ? CUDA_SUCCESS : CUDA_ERROR_ASSERT);
    CHECK(cuGraphExecDestroy(lanes[s].graph));
    CHECK(cuStreamDestroy(lanes[s].stream));
    CHECK(cuMemFreeHost(lanes[s].ring));
  }
  for (CUgreenCtx context : contexts) CHECK(cuGreenCtxDestroy(context));
  CHECK(cuModuleUnload(module));
  return double(rounds) * c.streams * c.graph_size / took.count();
}

int main(int argc, char **argv) {
  CUdevice device;
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  for (int i = 3; i < argc; i++) {
    Case c;
    if (std::sscanf(argv[i], "%u,%u,%u,%u,%u", &c.partitions, &c.streams, &c.grid, &c.graph_size, &c.ledger) != 5 || !c.streams) break;
    std::printf("%.0f\n", rate(device, argv[1], std::strtoul(argv[2], nullptr, 10), c));
    if (i == argc - 1) return 0;
  }
  std::fprintf(stderr, "usage: native-graph PTX REPLAYS PARTITIONS,STREAMS,GRID,GRAPH_SIZE,LEDGER...\n");
  return 2;
}
