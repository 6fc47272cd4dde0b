#include "amdsmi.h"

#include <stdio.h>
#include <string.h>

#include "../loader/bind.h"

enum { INIT_AMD_GPUS = 2 };

// What the library writes to. Each member is the start of one of its structures.
typedef union {
  unsigned char room[64 << 10];
  char driver_version[64];
  uint32_t clock_mhz;
  struct {
    unsigned char earlier_fields[112];
    uint64_t indep_throttle_status;
  } metrics;
  struct {
    uint16_t max_width;
    uint32_t max_speed;
    unsigned char other_static_fields[88];
    uint16_t width;
    uint32_t speed;
  } pcie;
  struct {
    uint32_t count;
    uint64_t entries[GS_AMDSMI_MAX_LINKS * 8];
  } links;
} reply;

int gs_amdsmi_init(gs_amdsmi *api, void *library) {
  gs_binder from = {.library = library};
  GS_OPTIONAL(from, api->status_string, "amdsmi_status_code_to_string");
  GS_OPTIONAL(from, api->find, "amdsmi_get_processor_handle_from_bdf");
  GS_OPTIONAL(from, api->driver, "amdsmi_get_gpu_driver_info");
  GS_OPTIONAL(from, api->clock, "amdsmi_get_clock_info");
  GS_OPTIONAL(from, api->links, "amdsmi_get_link_metrics");
  // Releases without link metrics lay these two out differently.
  if (api->links) {
    GS_OPTIONAL(from, api->metrics, "amdsmi_get_gpu_metrics_info");
    GS_OPTIONAL(from, api->pcie, "amdsmi_get_pcie_info");
  }
  int (*init)(uint64_t flags);
  GS_OPTIONAL(from, init, "amdsmi_init");
  return init ? init(INIT_AMD_GPUS) : GS_SMI_MISSING;
}

const char *gs_amdsmi_error(const gs_amdsmi *api, int status) {
  if (status == GS_SMI_MISSING) return "not in this version of the library";
  const char *text = NULL;
  return GS_SMI_CALL(api, status_string, status, &text) == 0 && text ? text : "failed";
}

int gs_amdsmi_find(const gs_amdsmi *api, uint64_t address, gs_amdsmi_device *device) {
  return GS_SMI_CALL(api, find, address, device);
}

int gs_amdsmi_driver_version(const gs_amdsmi *api, gs_amdsmi_device device, char *text, size_t size) {
  reply r = {0};
  int status = GS_SMI_CALL(api, driver, device, &r);
  snprintf(text, size, "%.*s", (int)sizeof r.driver_version, r.driver_version);
  return status;
}

int gs_amdsmi_clock(const gs_amdsmi *api, gs_amdsmi_device device, int domain, uint32_t *mhz) {
  reply r = {0};
  int status = GS_SMI_CALL(api, clock, device, domain, &r);
  *mhz = r.clock_mhz;
  return status;
}

int gs_amdsmi_throttling(const gs_amdsmi *api, gs_amdsmi_device device, uint64_t *mask) {
  reply r = {0};
  int status = GS_SMI_CALL(api, metrics, device, &r);
  *mask = r.metrics.indep_throttle_status;
  return status;
}

int gs_amdsmi_read_pcie(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_pcie *pcie) {
  reply r = {0};
  int status = GS_SMI_CALL(api, pcie, device, &r);
  *pcie = (gs_amdsmi_pcie){r.pcie.width, r.pcie.speed, r.pcie.max_width, r.pcie.max_speed};
  return status;
}

static gs_amdsmi_link link_at(const reply *r, size_t words, int index) {
  gs_amdsmi_link link;
  memcpy(&link, &r->links.entries[words * index], sizeof link);
  return link;
}

int gs_amdsmi_links(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_link links[GS_AMDSMI_MAX_LINKS], int *count) {
  reply r = {0};
  int status = GS_SMI_CALL(api, links, device, &r);
  // An entry has six words or seven, and the library's version does not say
  // which. It gives all entries one type, which shows where the second begins.
  size_t words = link_at(&r, 6, 1).link_type == link_at(&r, 6, 0).link_type ? 6 : 7;
  // Entries are ports, and the count may leave out those that are not wired.
  for (*count = 0; *count < GS_AMDSMI_MAX_LINKS; ++*count) {
    links[*count] = link_at(&r, words, *count);
    if (links[*count].link_type == 0) break;
  }
  return status;
}
