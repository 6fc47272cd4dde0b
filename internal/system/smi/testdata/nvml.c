// A stand-in for NVML. Every PCI address on bus 1 to 4 is a GPU whose links 0
// and 2 lead to the next bus and whose link 3 leads to a switch. Each reading of
// a counter moves it on. With NVIDIA's header on the include path, the compiler
// checks this file against it.
//
//   -DNO_LINKS  a card without NVLink      -DNVLINK5  that generation's counters
//   -DOLD       a driver without fields    -DBROKEN   initialisation fails
//   -DGRACE     NVLink-C2C to the host     -DWIDTH=8  a link that trained low
#include <stdint.h>
#include <stdio.h>

#if __has_include(<nvml.h>)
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

#ifndef OLD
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
  static unsigned long long readings[BUSES + 1][256][LINKS];
  unsigned long long n = readings[bus_of(device)][field->fieldId][field->scopeId % LINKS]++;
  int summed = !NO_LINKS && !NVLINK5 && field->scopeId == UINT32_MAX, single = NVLINK5 && field->scopeId < LINKS;
  switch (field->fieldId) {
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
