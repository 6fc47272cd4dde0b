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
  uint32_t width, speed, max_width, max_speed;
} gs_amdsmi_pcie;

typedef struct {
  int (*status_string)(int status, const char **text);
  int (*find)(uint64_t address, gs_amdsmi_device *device);
  int (*driver)(gs_amdsmi_device device, void *info);
  int (*clock)(gs_amdsmi_device device, int domain, void *info);
  int (*metrics)(gs_amdsmi_device device, void *info);
  int (*pcie)(gs_amdsmi_device device, void *info);
  int (*links)(gs_amdsmi_device device, void *info);
} gs_amdsmi;

int gs_amdsmi_init(gs_amdsmi *api, void *library);
const char *gs_amdsmi_error(const gs_amdsmi *api, int status);
int gs_amdsmi_find(const gs_amdsmi *api, uint64_t address, gs_amdsmi_device *device);
int gs_amdsmi_driver_version(const gs_amdsmi *api, gs_amdsmi_device device, char *text, size_t size);
int gs_amdsmi_clock(const gs_amdsmi *api, gs_amdsmi_device device, int domain, uint32_t *mhz);
int gs_amdsmi_throttling(const gs_amdsmi *api, gs_amdsmi_device device, uint64_t *mask);
int gs_amdsmi_read_pcie(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_pcie *pcie);
int gs_amdsmi_links(const gs_amdsmi *api, gs_amdsmi_device device, gs_amdsmi_link links[GS_AMDSMI_MAX_LINKS], int *count);

#endif
