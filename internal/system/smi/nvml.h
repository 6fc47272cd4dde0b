// The part of NVML that gpuspin uses. Every function returns NVML's status.
#ifndef GPUSPIN_SMI_NVML_H
#define GPUSPIN_SMI_NVML_H

#include <stdint.h>

#include "call.h"

enum { GS_NVML_INVALID_ARGUMENT = 2, GS_NVML_NOT_SUPPORTED = 3, GS_NVML_GPU_IS_LOST = 15 };

// nvmlFieldValue_t
typedef struct {
  unsigned id, scope;
  long long timestamp, latency;
  int value_type, status;
  uint64_t value;
} gs_nvml_field;

// nvmlPciInfo_t
typedef struct {
  char short_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
} gs_nvml_pci;

typedef enum { GS_NVML_GENERATION, GS_NVML_WIDTH, GS_NVML_MAX_GENERATION, GS_NVML_MAX_WIDTH, GS_NVML_PCIE_QUERIES } gs_nvml_pcie_query;

// A device is a pointer that need not point anywhere, so Go holds it as a number.
typedef uintptr_t gs_nvml_device;
typedef uintptr_t gs_nvml_events;

// nvmlEventData_t
typedef struct {
  gs_nvml_device device;
  unsigned long long type, data;
  unsigned gpu_instance, compute_instance;
} gs_nvml_event;

typedef struct {
  const char *(*error_string)(int status);
  int (*driver_version)(char *text, unsigned size);
  int (*find)(const char *bus_id, gs_nvml_device *device);
  int (*clock)(gs_nvml_device device, int domain, unsigned *mhz);
  int (*clock_events)(gs_nvml_device device, unsigned long long *mask);
  int (*pcie[GS_NVML_PCIE_QUERIES])(gs_nvml_device device, unsigned *value);
  int (*link_state)(gs_nvml_device device, unsigned link, unsigned *active);
  int (*link_remote)(gs_nvml_device device, unsigned link, gs_nvml_pci *pci);
  int (*link_remote_type)(gs_nvml_device device, unsigned link, unsigned *type);
  int (*fields)(gs_nvml_device device, int count, gs_nvml_field *fields);
  int (*uuid)(gs_nvml_device device, char *text, unsigned size);
  int (*temperature)(gs_nvml_device device, int sensor, unsigned *celsius);
  int (*power)(gs_nvml_device device, unsigned *milliwatts);
  int (*create_events)(gs_nvml_events *events);
  int (*register_events)(gs_nvml_device device, unsigned long long types, gs_nvml_events events);
  int (*wait_event)(gs_nvml_events events, gs_nvml_event *event, unsigned timeout_ms);
} gs_nvml;

int gs_nvml_init(gs_nvml *api, void *library);
const char *gs_nvml_error(const gs_nvml *api, int status);
int gs_nvml_driver_version(const gs_nvml *api, char *text, unsigned size);
int gs_nvml_find(const gs_nvml *api, const char *bus_id, gs_nvml_device *device);
int gs_nvml_clock(const gs_nvml *api, gs_nvml_device device, int domain, unsigned *mhz);
int gs_nvml_clock_events(const gs_nvml *api, gs_nvml_device device, unsigned long long *mask);
int gs_nvml_pcie(const gs_nvml *api, gs_nvml_device device, gs_nvml_pcie_query query, unsigned *value);
int gs_nvml_link_state(const gs_nvml *api, gs_nvml_device device, unsigned link, unsigned *active);
int gs_nvml_link_remote(const gs_nvml *api, gs_nvml_device device, unsigned link, gs_nvml_pci *pci);
int gs_nvml_link_remote_type(const gs_nvml *api, gs_nvml_device device, unsigned link, unsigned *type);
int gs_nvml_fields(const gs_nvml *api, gs_nvml_device device, int count, gs_nvml_field *fields);
int gs_nvml_uuid(const gs_nvml *api, gs_nvml_device device, char *text, unsigned size);
int gs_nvml_temperature(const gs_nvml *api, gs_nvml_device device, unsigned *celsius);
int gs_nvml_power(const gs_nvml *api, gs_nvml_device device, unsigned *milliwatts);
// Returns 0, and no status, if the device's Xid errors cannot be had.
gs_nvml_events gs_nvml_watch_xids(const gs_nvml *api, gs_nvml_device device);
// Does not wait.
int gs_nvml_next_xid(const gs_nvml *api, gs_nvml_events events, unsigned long long *xid);

#endif
