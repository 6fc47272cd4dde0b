// Compiles only if api.h and hiprtc.h agree with AMD's headers.
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__  // templates that share a name with a C function
#include <hip/hip_runtime_api.h>
#include <hip/hip_ext.h>
#include <hip/hiprtc.h>

#include "api.h"
#include "compatible.hpp"
#include "hiprtc.h"
#include "program_api.h"

#if HIP_VERSION_MAJOR >= 6
CONSTANT(GS_HIP_ARCH_OFFSET_R0600, offsetof(hipDeviceProp_t, gcnArchName))
CONSTANT(GS_HIP_ATTRIBUTE_WALL_CLOCK_KHZ, hipDeviceAttributeWallClockRate)
#else
// properties.c checks the two above on the running library.
decltype(hipGetDeviceProperties) hipGetDevicePropertiesR0600;
CONSTANT(GS_HIP_ARCH_OFFSET, offsetof(hipDeviceProp_t, gcnArchName))
#endif
static_assert(GS_HIP_PROPERTIES_BYTES >= sizeof(hipDeviceProp_t), "GS_HIP_PROPERTIES_BYTES");

#define X(field, symbol, cuda, required, parameters) FUNCTION(symbol, parameters)
GS_SHARED_API(X)
#undef X
#define X(symbol, required, parameters) FUNCTION(symbol, parameters)
GS_HIP_API(X)
#undef X
GS_HIPRTC_API(FUNCTION)
static_assert(compatible<const char *(int), decltype(hipGetErrorName)>);

CONSTANT(GS_INVALID_VALUE, hipErrorInvalidValue)
CONSTANT(GS_OUT_OF_MEMORY, hipErrorOutOfMemory)
CONSTANT(GS_NO_DEVICE, hipErrorNoDevice)
CONSTANT(GS_INVALID_DEVICE, hipErrorInvalidDevice)
CONSTANT(GS_NOT_FOUND, hipErrorNotFound)
CONSTANT(GS_NOT_READY, hipErrorNotReady)
CONSTANT(GS_PEER_ALREADY_ENABLED, hipErrorPeerAccessAlreadyEnabled)
CONSTANT(GS_NOT_SUPPORTED, hipErrorNotSupported)
CONSTANT(GS_STREAM_NON_BLOCKING, hipStreamNonBlocking)
CONSTANT(GS_EVENT_DISABLE_TIMING, hipEventDisableTiming)
CONSTANT(GS_CAPTURE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal)
CONSTANT(GS_HOST_PORTABLE, hipHostMallocPortable)
CONSTANT(GS_HOST_MAPPED, hipHostMallocMapped)
CONSTANT(GS_HIP_HOST_COHERENT, hipHostMallocCoherent)
CONSTANT(GS_HIP_ANY_ORDER_LAUNCH, hipExtAnyOrderLaunch)
CONSTANT(GS_HIP_ATTRIBUTE_INTEGRATED, hipDeviceAttributeIntegrated)
CONSTANT(GS_HIP_ATTRIBUTE_MAX_BLOCK, hipDeviceAttributeMaxThreadsPerBlock)
CONSTANT(GS_HIP_ATTRIBUTE_MULTIPROCESSORS, hipDeviceAttributeMultiprocessorCount)

static_assert(sizeof(gs_hip_node) == sizeof(hipKernelNodeParams), "gs_hip_node");
#define NODE_FIELD(ours, theirs) CONSTANT(offsetof(gs_hip_node, ours), offsetof(hipKernelNodeParams, theirs))
NODE_FIELD(block, blockDim)
NODE_FIELD(extra, extra)
NODE_FIELD(function, func)
NODE_FIELD(grid, gridDim)
NODE_FIELD(params, kernelParams)
NODE_FIELD(shared_bytes, sharedMemBytes)

template <>
struct Mirrors<gs_hip_node, hipKernelNodeParams> : std::true_type {};
#if HIP_VERSION_MAJOR >= 6  // HIP 5.2 lacks some of these
#define X(field, symbol, cuda, required, parameters) FUNCTION(symbol, parameters)
GS_PROGRAM_API(X)
#undef X
#endif
#define X(symbol, required, parameters) FUNCTION(symbol, parameters)
GS_HIP_PROGRAM_API(X)
#undef X
