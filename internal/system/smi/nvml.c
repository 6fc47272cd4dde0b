#include "nvml.h"

#include "../loader/bind.h"

enum { TEMPERATURE_GPU = 0, EVENT_XID = 8 };

int gs_nvml_init(gs_nvml *api, void *library) {
  gs_binder from = {.library = library};
  GS_OPTIONAL(from, api->error_string, "nvmlErrorString");
  GS_OPTIONAL(from, api->driver_version, "nvmlSystemGetDriverVersion");
  GS_OPTIONAL(from, api->find, "nvmlDeviceGetHandleByPciBusId_v2");
  GS_OPTIONAL(from, api->clock, "nvmlDeviceGetClockInfo");
  GS_OPTIONAL(from, api->clock_events, "nvmlDeviceGetCurrentClocksEventReasons");
  if (!api->clock_events) GS_OPTIONAL(from, api->clock_events, "nvmlDeviceGetCurrentClocksThrottleReasons");
  GS_OPTIONAL(from, api->pcie[GS_NVML_GENERATION], "nvmlDeviceGetCurrPcieLinkGeneration");
  GS_OPTIONAL(from, api->pcie[GS_NVML_WIDTH], "nvmlDeviceGetCurrPcieLinkWidth");
  GS_OPTIONAL(from, api->pcie[GS_NVML_MAX_GENERATION], "nvmlDeviceGetMaxPcieLinkGeneration");
  GS_OPTIONAL(from, api->pcie[GS_NVML_MAX_WIDTH], "nvmlDeviceGetMaxPcieLinkWidth");
  GS_OPTIONAL(from, api->link_state, "nvmlDeviceGetNvLinkState");
  GS_OPTIONAL(from, api->link_remote, "nvmlDeviceGetNvLinkRemotePciInfo_v2");
  GS_OPTIONAL(from, api->link_remote_type, "nvmlDeviceGetNvLinkRemoteDeviceType");
  GS_OPTIONAL(from, api->fields, "nvmlDeviceGetFieldValues");
  GS_OPTIONAL(from, api->uuid, "nvmlDeviceGetUUID");
  GS_OPTIONAL(from, api->temperature, "nvmlDeviceGetTemperature");
  GS_OPTIONAL(from, api->power, "nvmlDeviceGetPowerUsage");
  GS_OPTIONAL(from, api->create_events, "nvmlEventSetCreate");
  GS_OPTIONAL(from, api->register_events, "nvmlDeviceRegisterEvents");
  GS_OPTIONAL(from, api->wait_event, "nvmlEventSetWait_v2");
  int (*init)(void);
  GS_OPTIONAL(from, init, "nvmlInit_v2");
  return init ? init() : GS_SMI_MISSING;
}

const char *gs_nvml_error(const gs_nvml *api, int status) {
  if (status == GS_SMI_MISSING) return "not in this version of the library";
  return api->error_string ? api->error_string(status) : "failed";
}

int gs_nvml_driver_version(const gs_nvml *api, char *text, unsigned size) {
  return GS_SMI_CALL(api, driver_version, text, size);
}

int gs_nvml_find(const gs_nvml *api, const char *bus_id, gs_nvml_device *device) {
  return GS_SMI_CALL(api, find, bus_id, device);
}

int gs_nvml_clock(const gs_nvml *api, gs_nvml_device device, int domain, unsigned *mhz) {
  return GS_SMI_CALL(api, clock, device, domain, mhz);
}

int gs_nvml_clock_events(const gs_nvml *api, gs_nvml_device device, unsigned long long *mask) {
  return GS_SMI_CALL(api, clock_events, device, mask);
}

int gs_nvml_pcie(const gs_nvml *api, gs_nvml_device device, gs_nvml_pcie_query query, unsigned *value) {
  return GS_SMI_CALL(api, pcie[query], device, value);
}

int gs_nvml_link_state(const gs_nvml *api, gs_nvml_device device, unsigned link, unsigned *active) {
  return GS_SMI_CALL(api, link_state, device, link, active);
}

int gs_nvml_link_remote(const gs_nvml *api, gs_nvml_device device, unsigned link, gs_nvml_pci *pci) {
  return GS_SMI_CALL(api, link_remote, device, link, pci);
}

int gs_nvml_link_remote_type(const gs_nvml *api, gs_nvml_device device, unsigned link, unsigned *type) {
  return GS_SMI_CALL(api, link_remote_type, device, link, type);
}

int gs_nvml_fields(const gs_nvml *api, gs_nvml_device device, int count, gs_nvml_field *fields) {
  return GS_SMI_CALL(api, fields, device, count, fields);
}

int gs_nvml_uuid(const gs_nvml *api, gs_nvml_device device, char *text, unsigned size) {
  return GS_SMI_CALL(api, uuid, device, text, size);
}

int gs_nvml_temperature(const gs_nvml *api, gs_nvml_device device, unsigned *celsius) {
  return GS_SMI_CALL(api, temperature, device, TEMPERATURE_GPU, celsius);
}

int gs_nvml_power(const gs_nvml *api, gs_nvml_device device, unsigned *milliwatts) {
  return GS_SMI_CALL(api, power, device, milliwatts);
}

gs_nvml_events gs_nvml_watch_xids(const gs_nvml *api, gs_nvml_device device) {
  gs_nvml_events events = 0;
  if (!api->wait_event || GS_SMI_CALL(api, create_events, &events)) return 0;
  return GS_SMI_CALL(api, register_events, device, EVENT_XID, events) ? 0 : events;
}

int gs_nvml_next_xid(const gs_nvml *api, gs_nvml_events events, unsigned long long *xid) {
  gs_nvml_event event = {0};
  int status = GS_SMI_CALL(api, wait_event, events, &event, 0);
  *xid = event.data;
  return status;
}
