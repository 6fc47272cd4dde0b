#include "amdsmi.h"

#include <stdio.h>
#include <string.h>

#include "../loader/bind.h"

enum { INIT_AMD_GPUS = 2, SENSOR_EDGE = 0, SENSOR_HOTSPOT = 1, TEMPERATURE_NOW = 0 };

// What the library writes to. Each member is the start of one of its structures.
typedef union {
  unsigned char room[64 << 10];
  uint32_t version[2];
  char driver_texts[2][64];
  uint32_t clock_mhz;
  uint64_t ecc[2];
  struct {
    gs_amdsmi_device device;
    int kind;
  } event;
  struct {
    uint16_t size;
    uint8_t format;
    uint16_t earlier_fields[9], average_watts;
  } metrics;
  struct {
    uint64_t static_fields[12];
    uint16_t width;
    uint32_t speed;
  } pcie;
  struct {
    uint32_t count;
    uint64_t entries[GS_AMDSMI_MAX_LINKS * 8];
  } links;
} reply;

// Where the later fields of amdsmi_gpu_metrics_t lie. Version 27 widened some before them.
typedef struct {
  size_t throttling, watts, replays, residency;
} metrics_layout;

static metrics_layout layout_of(const gs_amdsmi *api) {
  return api->major >= 27 ? (metrics_layout){120, 128, 176, 440} : (metrics_layout){112, 120, 168, 424};
}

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
  GS_OPTIONAL(from, api->chip, "amdsmi_get_gpu_asic_info");
  GS_OPTIONAL(from, api->uuid, "amdsmi_get_gpu_device_uuid");
  GS_OPTIONAL(from, api->temperature, "amdsmi_get_temp_metric");
  GS_OPTIONAL(from, api->ecc_blocks, "amdsmi_get_gpu_ecc_enabled");
  GS_OPTIONAL(from, api->ecc, "amdsmi_get_gpu_total_ecc_count");
  GS_OPTIONAL(from, api->bad_pages, "amdsmi_get_gpu_bad_page_info");
  GS_OPTIONAL(from, api->replays, "amdsmi_get_gpu_pci_replay_counter");
  GS_OPTIONAL(from, api->start_events, "amdsmi_init_gpu_event_notification");
  GS_OPTIONAL(from, api->choose_events, "amdsmi_set_gpu_event_notification_mask");
  GS_OPTIONAL(from, api->events, "amdsmi_get_gpu_event_notification");
  int (*init)(uint64_t flags), (*version)(void *info);
  GS_OPTIONAL(from, init, "amdsmi_init");
  GS_OPTIONAL(from, version, "amdsmi_get_lib_version");
  int status = init ? init(INIT_AMD_GPUS) : GS_SMI_MISSING;
  reply r = {0};
  if (status == 0 && version && version(&r) == 0) api->major = r.version[0], api->minor = r.version[1];
  return status;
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
  // ROCm 6.0 alone puts the driver's name before its version.
  snprintf(text, size, "%.*s", (int)sizeof r.driver_texts[0], r.driver_texts[api->major == 23 && api->minor >= 4]);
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
  memcpy(mask, r.room + layout_of(api).throttling, sizeof *mask);
  return status;
}

int gs_amdsmi_read_pcie(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_pcie *pcie) {
  reply r = {0};
  int status = GS_SMI_CALL(api, pcie, device, &r);
  *pcie = (gs_amdsmi_pcie){r.pcie.width, r.pcie.speed};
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

int gs_amdsmi_uuid(const gs_amdsmi *api, gs_amdsmi_device device, char *text, unsigned size) {
  // The library prints on standard output if it cannot read the chip for the UUID.
  reply r = {0};
  int status = GS_SMI_CALL(api, chip, device, &r);
  return status ? status : GS_SMI_CALL(api, uuid, device, &size, text);
}

static void read_metrics(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_health *health) {
  // A field that the library is too old to have then reads as unknown.
  reply r;
  memset(&r, 0xff, sizeof r);
  // Other formats are those of integrated GPUs, with other units.
  if (GS_SMI_CALL(api, metrics, device, &r) || r.metrics.format != 1) return;
  metrics_layout at = layout_of(api);
  uint16_t watts;
  memcpy(&watts, r.room + at.watts, sizeof watts);
  if (watts == 0 || watts == UINT16_MAX) watts = r.metrics.average_watts;
  if (watts != 0 && watts != UINT16_MAX) health->watts = watts;
  memcpy(&health->replays, r.room + at.replays, sizeof health->replays);
  memcpy(&health->residency, r.room + at.residency, sizeof health->residency);
}

void gs_amdsmi_read_health(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_health *health) {
  memset(health, 0xff, sizeof *health);
  read_metrics(api, device, health);
  int64_t celsius = 0;
  if (GS_SMI_CALL(api, temperature, device, SENSOR_HOTSPOT, TEMPERATURE_NOW, &celsius) == 0 ||
      GS_SMI_CALL(api, temperature, device, SENSOR_EDGE, TEMPERATURE_NOW, &celsius) == 0) {
    if (celsius > 0 && celsius < UINT16_MAX) health->celsius = (uint64_t)celsius;
  }
  uint64_t value = 0;
  if (health->replays == UINT64_MAX && GS_SMI_CALL(api, replays, device, &value) == 0) health->replays = value;
  // The total is 0, with no error, on a GPU that has no ECC. It is added to what the counts held.
  reply r = {0};
  if (GS_SMI_CALL(api, ecc_blocks, device, &value) == 0 && value != 0 && GS_SMI_CALL(api, ecc, device, &r) == 0) {
    health->corrected = r.ecc[0], health->uncorrected = r.ecc[1];
  }
  uint32_t pages = 0;
  if (GS_SMI_CALL(api, bad_pages, device, &pages, NULL) == 0) health->bad_pages = pages;
}

int gs_amdsmi_watch_events(const gs_amdsmi *api, gs_amdsmi_device device) {
  int status = api->events ? GS_SMI_CALL(api, start_events, device) : GS_SMI_MISSING;
  return status ? status : GS_SMI_CALL(api, choose_events, device, 1 << (GS_AMDSMI_PAGE_FAULT - 1) | 1 << (GS_AMDSMI_RESET - 1));
}

int gs_amdsmi_next_event(const gs_amdsmi *api, gs_amdsmi_device *device, int *event) {
  reply r = {0};
  uint32_t count = 1;
  int status = GS_SMI_CALL(api, events, 0, &count, &r);
  *device = r.event.device, *event = r.event.kind;
  return status ? status : count == 0;
}
