// A stand-in for NVML. Every PCI address on bus 1 to 4 is a GPU whose links 0
// and 2 lead to the next bus and whose link 3 leads to a switch. Each reading of
// a counter moves it on. With -DREAL_HEADER it takes its types and numbers
// from NVIDIA's header.
//
//   -DNO_LINKS  a card without NVLink      -DNVLINK5  that generation's counters
//   -DOLD       a driver without fields    -DBROKEN   initialisation fails
//   -DGRACE     NVLink-C2C to the host     -DWIDTH=8  a link that trained low
//   -DFAILING   errors at each reading     -DVOLTA    retired pages, and no remapped rows
#include <stdint.h>
#include <stdio.h>

#ifdef REAL_HEADER
#include <nvml.h>
#else
typedef int nvmlReturn_t, nvmlClockType_t, nvmlEnableState_t, nvmlIntNvLinkDeviceType_t;
typedef struct nvmlDevice_st *nvmlDevice_t;
typedef struct {
  char busIdLegacy[16];
  unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
  char busId[32];
} nvmlPciInfo_t;
typedef struct {
  unsigned fieldId, scopeId;
  long long timestamp, latencyUsec;
  int valueType, nvmlReturn;
  union {
    unsigned uiVal;
    unsigned long long ullVal;
  } value;
} nvmlFieldValue_t;
typedef int nvmlTemperatureSensors_t;
typedef struct nvmlEventSet_st *nvmlEventSet_t;
typedef struct {
  nvmlDevice_t device;
  unsigned long long eventType, eventData;
  unsigned gpuInstanceId, computeInstanceId;
} nvmlEventData_t;
enum { NVML_TEMPERATURE_GPU = 0, nvmlEventTypeXidCriticalError = 8, NVML_ERROR_TIMEOUT = 10, NVML_ERROR_GPU_IS_LOST = 15 };
enum {
  NVML_FI_DEV_ECC_SBE_VOL_TOTAL = 3,
  NVML_FI_DEV_ECC_DBE_VOL_TOTAL = 4,
  NVML_FI_DEV_RETIRED_SBE = 29,
  NVML_FI_DEV_RETIRED_DBE = 30,
  NVML_FI_DEV_PERF_POLICY_POWER = 74,
  NVML_FI_DEV_PERF_POLICY_THERMAL = 75,
  NVML_FI_DEV_PCIE_REPLAY_COUNTER = 94,
  NVML_FI_DEV_REMAPPED_COR = 142,
  NVML_FI_DEV_REMAPPED_UNC = 143,
  NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN = 270,
  NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN = 271,
};
#endif

#ifndef WIDTH
#define WIDTH 16
#endif
#ifndef NO_LINKS
#define NO_LINKS 0
#endif
#ifndef NVLINK5
#define NVLINK5 0
#endif
#ifndef FAILING
#define FAILING 0
#endif
#ifndef VOLTA
#define VOLTA 0
#endif
#ifndef GRACE
#define GRACE 0
#endif
#ifndef BROKEN
#define BROKEN 0
#endif

enum { OK, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, LINKS = 4, BUSES = 4 };

#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wenum-conversion"

static unsigned bus_of(nvmlDevice_t device) { return (unsigned)(uintptr_t)device; }

nvmlReturn_t nvmlInit_v2(void) { return BROKEN ? DRIVER_NOT_LOADED : OK; }

const char *nvmlErrorString(nvmlReturn_t status) {
  return (int)status == NOT_SUPPORTED ? "Not Supported" : (int)status == NOT_FOUND ? "Not Found" : "Driver Not Loaded";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
  snprintf(version, length, "580.1.2");
  return OK;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
  unsigned bus = 0;
  if (sscanf(id, "%*x:%x", &bus) != 1 || bus < 1 || bus > BUSES) return NOT_FOUND;
  *device = (nvmlDevice_t)(uintptr_t)bus;
  return OK;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
  *mhz = (unsigned[]){1, 1980, 2619, 1}[type];
  return OK;
}

#ifdef OLD
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *mask) {
  *mask = 0x1;
  return OK;
}
#else
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *mask) {
  *mask = 0x1 | 0x4 | 0x40;
  return OK;
}
#endif

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *value) { return *value = 4, OK; }
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *value) { return *value = WIDTH, OK; }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *value) { return *value = 4, OK; }
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *value) { return *value = 16, OK; }

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *active) {
  if (NO_LINKS) return NOT_SUPPORTED;
  if (link >= LINKS) return INVALID_ARGUMENT;
  *active = link != 1;
  return OK;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t *pci) {
  snprintf(pci->busId, sizeof pci->busId, link == 3 ? "FFFFFFFF:FF:FF.0" : "00000000:%02X:00.0", bus_of(device) + 1);
  return OK;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link, nvmlIntNvLinkDeviceType_t *type) {
  *type = link == 3 ? 2 : 0;
  return OK;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
  snprintf(uuid, length, "GPU-%u", bus_of(device));
  return OK;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *celsius) {
  return *celsius = 61, sensor == NVML_TEMPERATURE_GPU ? OK : INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) { return *milliwatts = 350500, OK; }

#ifndef OLD
nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) { return *set = (nvmlEventSet_t)1, OK; }

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
  return types == nvmlEventTypeXidCriticalError ? OK : NOT_SUPPORTED;
}

// A failing GPU has an Xid error after its first reading, and then falls off the bus.
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms) {
  static int calls;
  *event = (nvmlEventData_t){.eventType = nvmlEventTypeXidCriticalError, .eventData = 79};
  calls += FAILING;
  return calls == 2 ? OK : calls == 3 ? NVML_ERROR_GPU_IS_LOST : NVML_ERROR_TIMEOUT;
}

// The other half of the union is rubbish, as it may be in the real library.
static int narrow(nvmlFieldValue_t *field, unsigned value) {
  field->value.ullVal = ~0ULL, field->value.uiVal = value, field->valueType = 1;
  return OK;
}

static int wide(nvmlFieldValue_t *field, unsigned long long value) {
  field->value.ullVal = value, field->valueType = 3;
  return OK;
}

static int read_field(nvmlDevice_t device, nvmlFieldValue_t *field) {
  static unsigned long long readings[BUSES + 1][512][LINKS];
  unsigned long long n = readings[bus_of(device)][field->fieldId][field->scopeId % LINKS]++;
  int summed = !NO_LINKS && !NVLINK5 && field->scopeId == UINT32_MAX, single = NVLINK5 && field->scopeId < LINKS;
  switch (field->fieldId) {
    case NVML_FI_DEV_ECC_SBE_VOL_TOTAL: return wide(field, 100 + FAILING * n * 5);
    case NVML_FI_DEV_ECC_DBE_VOL_TOTAL: return wide(field, 100 + FAILING * n);
    case NVML_FI_DEV_PCIE_REPLAY_COUNTER: return narrow(field, 100 + FAILING * n * 7);
    case NVML_FI_DEV_REMAPPED_COR:
    case NVML_FI_DEV_REMAPPED_UNC: return VOLTA ? NOT_SUPPORTED : narrow(field, 100 + FAILING * n);
    case NVML_FI_DEV_RETIRED_SBE:
    case NVML_FI_DEV_RETIRED_DBE: return VOLTA ? narrow(field, 100 + FAILING * n * 2) : NOT_SUPPORTED;
    case NVML_FI_DEV_PERF_POLICY_POWER: return wide(field, n * 250000000);
    case NVML_FI_DEV_PERF_POLICY_THERMAL:
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN:
    case NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN: return wide(field, FAILING * n * 100000000);
    case 90: return NO_LINKS ? NOT_SUPPORTED : narrow(field, 25000);
    case 138: return summed ? wide(field, (1ULL << 40) + n * 10) : NOT_SUPPORTED;
    case 139: return summed ? wide(field, n * 20) : NOT_SUPPORTED;
    case 164: return single ? narrow(field, 50000) : NOT_SUPPORTED;
    case 170: return GRACE ? narrow(field, 2) : NOT_SUPPORTED;
    case 171: return narrow(field, 1);
    case 172: return narrow(field, 44000);
    case 197: return wide(field, (uint32_t)(0xffffff00 + n * 1000));
    case 198: return narrow(field, (uint32_t)(n * 3000000000));
    case 202: return single ? wide(field, n * 7) : NOT_SUPPORTED;
    case 204: return single ? wide(field, n * 9) : NOT_SUPPORTED;
    default: return NOT_SUPPORTED;
  }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
  for (int i = 0; i < count; i++) {
    fields[i].value.ullVal = 12345;
    fields[i].nvmlReturn = read_field(device, &fields[i]);
  }
  return OK;
}
#endif
