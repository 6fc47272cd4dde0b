// The part of AMD SMI that gpuspin uses. Its structures grow from release to
// release, so the wrappers give it room to spare and copy out the fields that
// have kept their place. Every function returns the library's status.
#ifndef GPUSPIN_SMI_AMDSMI_H
#define GPUSPIN_SMI_AMDSMI_H

#include <stdint.h>

#include "call.h"

#define GS_AMDSMI_MAX_LINKS 64

typedef uintptr_t gs_amdsmi_device;

// The fields that begin each entry of amdsmi_link_metrics_t.
typedef struct {
  uint64_t address;
  uint32_t lane_gigabits, bandwidth, link_type;
  uint64_t read_kib, written_kib;
} gs_amdsmi_link;

typedef struct {
  uint32_t width, speed;
} gs_amdsmi_pcie;

// In how many of its ticks the firmware throttled for each cause: the hot
// signal, power, and the heat of the socket, the regulators and the memory.
typedef struct {
  uint64_t ticks, throttled[5];
} gs_amdsmi_residency;

// A value that is unknown is all ones.
typedef struct {
  uint64_t celsius, watts, corrected, uncorrected, bad_pages, replays;
  gs_amdsmi_residency residency;
} gs_amdsmi_health;

enum { GS_AMDSMI_PAGE_FAULT = 1, GS_AMDSMI_RESET = 3 };

typedef struct {
  int (*status_string)(int status, const char **text);
  int (*find)(uint64_t address, gs_amdsmi_device *device);
  int (*driver)(gs_amdsmi_device device, void *info);
  int (*clock)(gs_amdsmi_device device, int domain, void *info);
  int (*metrics)(gs_amdsmi_device device, void *info);
  int (*pcie)(gs_amdsmi_device device, void *info);
  int (*links)(gs_amdsmi_device device, void *info);
  int (*chip)(gs_amdsmi_device device, void *info);
  int (*uuid)(gs_amdsmi_device device, unsigned *size, char *text);
  int (*temperature)(gs_amdsmi_device device, int sensor, int metric, int64_t *celsius);
  int (*ecc_blocks)(gs_amdsmi_device device, uint64_t *enabled);
  int (*ecc)(gs_amdsmi_device device, void *counts);
  int (*bad_pages)(gs_amdsmi_device device, uint32_t *count, void *pages);
  int (*replays)(gs_amdsmi_device device, uint64_t *count);
  int (*start_events)(gs_amdsmi_device device);
  int (*choose_events)(gs_amdsmi_device device, uint64_t mask);
  int (*events)(int timeout_ms, uint32_t *count, void *events);
  // The first two numbers of the library's version, such as 23.4 in ROCm 6.0.
  uint32_t major, minor;
} gs_amdsmi;

int gs_amdsmi_init(gs_amdsmi *api, void *library);
const char *gs_amdsmi_error(const gs_amdsmi *api, int status);
int gs_amdsmi_find(const gs_amdsmi *api, uint64_t address, gs_amdsmi_device *device);
int gs_amdsmi_driver_version(const gs_amdsmi *api, gs_amdsmi_device device, char *text, size_t size);
int gs_amdsmi_clock(const gs_amdsmi *api, gs_amdsmi_device device, int domain, uint32_t *mhz);
int gs_amdsmi_throttling(const gs_amdsmi *api, gs_amdsmi_device device, uint64_t *mask);
int gs_amdsmi_read_pcie(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_pcie *pcie);
int gs_amdsmi_links(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_link links[GS_AMDSMI_MAX_LINKS], int *count);
int gs_amdsmi_uuid(const gs_amdsmi *api, gs_amdsmi_device device, char *text, unsigned size);
void gs_amdsmi_read_health(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_health *health);
int gs_amdsmi_watch_events(const gs_amdsmi *api, gs_amdsmi_device device);
// Does not wait. The event may be of any device that is watched.
int gs_amdsmi_next_event(const gs_amdsmi *api, gs_amdsmi_device *device, int *event);

#endif
