// A stand-in for AMD SMI, with a GPU at 0000:01:00.0. Of its eight xGMI ports,
// 1 and 2 lead to buses 2 and 3, and each reading moves their counters on. With
// -DREAL_HEADER it takes its types and numbers from AMD's header.
//
//   -DROCM=5      as ROCm 6.0: no links, and the driver's name first
//   -DROCM=6      as ROCm 6.2: entries of seven words, no far ends, a width for a bandwidth
//   -DROCM=7      as ROCm 7.1: entries of six words
//   -DROCM=8      as later headers: seven words again, and wider metrics
//   -DUNSUPPORTED every reading is the largest integer
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef REAL_HEADER
#include <amd_smi/amdsmi.h>
#else
typedef int amdsmi_status_t, amdsmi_clk_type_t;
typedef void *amdsmi_processor_handle;
enum { AMDSMI_LINK_TYPE_XGMI = ROCM == 6 ? 1 : 2, AMDSMI_CLK_TYPE_GFX = 0, AMDSMI_CLK_TYPE_MEM = 4, AMDSMI_INIT_AMD_GPUS = 2 };
typedef union {
  uint64_t as_uint;
} amdsmi_bdf_t;
#define AMDSMI_LIB_VERSION_MAJOR (ROCM == 5 ? 23 : ROCM == 6 ? 24 : 19 + ROCM)
#define AMDSMI_LIB_VERSION_MINOR 4
#define AMDSMI_EVENT_MASK_FROM_INDEX(i) (1ULL << ((i) - 1))
typedef int amdsmi_temperature_type_t, amdsmi_temperature_metric_t;
typedef void amdsmi_asic_info_t, amdsmi_retired_page_record_t;
enum { AMDSMI_TEMPERATURE_TYPE_HOTSPOT = 1, AMDSMI_TEMP_CURRENT = 0, AMDSMI_EVT_NOTIF_VMFAULT = 1, AMDSMI_EVT_NOTIF_GPU_PRE_RESET = 3 };
typedef struct {
  uint32_t major, minor;
} amdsmi_version_t;
typedef struct {
  uint64_t correctable_count, uncorrectable_count;
} amdsmi_error_count_t;
typedef struct {
  amdsmi_processor_handle processor_handle;
  int event;
} amdsmi_evt_notification_data_t;
typedef struct {
#if ROCM == 5
  char driver_name[64], driver_version[64], driver_date[64];
#else
  char driver_version[256], driver_date[256], driver_name[256];
#endif
} amdsmi_driver_info_t;
typedef struct {
  uint32_t clk, others[7];
} amdsmi_clk_info_t;
typedef struct {
  struct {
    uint16_t structure_size;
    uint8_t format_revision, content_revision;
  } common_header;
  uint16_t temperatures_and_activity[9], average_socket_power;
  uint64_t earlier[ROCM == 8 ? 12 : 11], indep_throttle_status;
  uint16_t current_socket_power;
  uint64_t links[5], pcie_replay_count_acc, clocks[ROCM == 8 ? 32 : 31];
  uint64_t accumulation_counter, prochot_residency_acc, ppt_residency_acc, socket_thm_residency_acc, vr_thm_residency_acc, hbm_thm_residency_acc;
} amdsmi_gpu_metrics_t;
typedef struct {
  struct {
    uint16_t max_pcie_width;
    uint32_t max_pcie_speed;
    uint64_t others[11];
  } pcie_static;
  struct {
    uint16_t pcie_width;
    uint32_t pcie_speed;
    uint64_t others[19];
  } pcie_metric;
  uint64_t reserved[32];
} amdsmi_pcie_info_t;
typedef struct {
  uint32_t num_links;
  struct {
    amdsmi_bdf_t bdf;
    uint32_t bit_rate, max_bandwidth, link_type;
    uint64_t read, write, reserved[ROCM == 7 ? 1 : 2];
  } links[64];
  uint64_t reserved[7];
} amdsmi_link_metrics_t;
#endif

#ifndef UNSUPPORTED
#define UNSUPPORTED 0
#endif

#pragma GCC diagnostic ignored "-Wunused-parameter"

// Each reading of the bad pages, which comes last, moves the health counters on.
static uint64_t health_readings;

amdsmi_status_t amdsmi_get_lib_version(amdsmi_version_t *version) {
  version->major = AMDSMI_LIB_VERSION_MAJOR, version->minor = AMDSMI_LIB_VERSION_MINOR;
  return 0;
}

amdsmi_status_t amdsmi_get_gpu_asic_info(amdsmi_processor_handle handle, amdsmi_asic_info_t *info) { return UNSUPPORTED; }

amdsmi_status_t amdsmi_get_gpu_device_uuid(amdsmi_processor_handle handle, unsigned *length, char *uuid) {
  return snprintf(uuid, *length, "amd-1"), 0;
}

amdsmi_status_t amdsmi_get_temp_metric(amdsmi_processor_handle handle, amdsmi_temperature_type_t sensor, amdsmi_temperature_metric_t metric,
                                       int64_t *celsius) {
  return *celsius = 71, UNSUPPORTED || sensor != AMDSMI_TEMPERATURE_TYPE_HOTSPOT || metric != AMDSMI_TEMP_CURRENT;
}

amdsmi_status_t amdsmi_get_gpu_ecc_enabled(amdsmi_processor_handle handle, uint64_t *blocks) { return *blocks = !UNSUPPORTED, 0; }

amdsmi_status_t amdsmi_get_gpu_total_ecc_count(amdsmi_processor_handle handle, amdsmi_error_count_t *counts) {
  if (!UNSUPPORTED) counts->correctable_count += 100 + 5 * health_readings, counts->uncorrectable_count += health_readings;
  return 0;
}

amdsmi_status_t amdsmi_get_gpu_pci_replay_counter(amdsmi_processor_handle handle, uint64_t *count) {
  return *count = 7 * health_readings, UNSUPPORTED || ROCM > 6;
}

amdsmi_status_t amdsmi_get_gpu_bad_page_info(amdsmi_processor_handle handle, uint32_t *count, amdsmi_retired_page_record_t *pages) {
  return *count = 2 * health_readings++, UNSUPPORTED;
}

amdsmi_status_t amdsmi_init_gpu_event_notification(amdsmi_processor_handle handle) { return UNSUPPORTED; }

amdsmi_status_t amdsmi_set_gpu_event_notification_mask(amdsmi_processor_handle handle, uint64_t mask) {
  return mask != (AMDSMI_EVENT_MASK_FROM_INDEX(AMDSMI_EVT_NOTIF_VMFAULT) | AMDSMI_EVENT_MASK_FROM_INDEX(AMDSMI_EVT_NOTIF_GPU_PRE_RESET));
}

// A page fault and a reset follow the first reading.
amdsmi_status_t amdsmi_get_gpu_event_notification(int timeout_ms, uint32_t *count, amdsmi_evt_notification_data_t *events) {
  static int calls;
  calls++;
  events->processor_handle = (void *)1, events->event = calls == 2 ? AMDSMI_EVT_NOTIF_VMFAULT : AMDSMI_EVT_NOTIF_GPU_PRE_RESET;
  *count = calls == 2 || calls == 3;
  return *count == 0;
}

amdsmi_status_t amdsmi_init(uint64_t flags) { return flags != AMDSMI_INIT_AMD_GPUS; }

amdsmi_status_t amdsmi_status_code_to_string(amdsmi_status_t status, const char **text) {
  *text = "API call failed";
  return 0;
}

amdsmi_status_t amdsmi_get_processor_handle_from_bdf(amdsmi_bdf_t bdf, amdsmi_processor_handle *handle) {
  *handle = (void *)1;
  return bdf.as_uint == 0x100 ? 0 : 7;
}

amdsmi_status_t amdsmi_get_gpu_driver_info(amdsmi_processor_handle handle, amdsmi_driver_info_t *info) {
  memset(info, 0xff, sizeof *info);
  snprintf(info->driver_name, sizeof info->driver_name, "amdgpu");
  snprintf(info->driver_version, sizeof info->driver_version, UNSUPPORTED ? "N/A" : "6.10.5");
  return 0;
}

amdsmi_status_t amdsmi_get_clock_info(amdsmi_processor_handle handle, amdsmi_clk_type_t type, amdsmi_clk_info_t *info) {
  info->clk = UNSUPPORTED ? UINT16_MAX : type == AMDSMI_CLK_TYPE_GFX ? 2100 : type == AMDSMI_CLK_TYPE_MEM ? 1300 : 1;
  return 0;
}

amdsmi_status_t amdsmi_get_gpu_metrics_info(amdsmi_processor_handle handle, amdsmi_gpu_metrics_t *metrics) {
  memset(metrics, 0xff, sizeof *metrics);
  if (UNSUPPORTED) return 0;
  metrics->common_header.format_revision = 1;
  metrics->indep_throttle_status = 1ULL << 1 | 1ULL << 36;
  if (ROCM == 6) {
    metrics->average_socket_power = 550;
    return 0;
  }
  metrics->current_socket_power = 550, metrics->pcie_replay_count_acc = 100 + 7 * health_readings;
  metrics->accumulation_counter = 1000 * (1 + health_readings), metrics->ppt_residency_acc = 250 * health_readings;
  metrics->prochot_residency_acc = 0, metrics->hbm_thm_residency_acc = 100 * health_readings;
  return 0;
}

amdsmi_status_t amdsmi_get_pcie_info(amdsmi_processor_handle handle, amdsmi_pcie_info_t *info) {
  memset(info, 0xff, sizeof *info);
  if (UNSUPPORTED) return 0;
  info->pcie_static.max_pcie_width = 16, info->pcie_static.max_pcie_speed = 32000;
  info->pcie_metric.pcie_width = 8, info->pcie_metric.pcie_speed = 2500;
  return 0;
}

#if ROCM > 5
amdsmi_status_t amdsmi_get_link_metrics(amdsmi_processor_handle handle, amdsmi_link_metrics_t *metrics) {
  static uint64_t readings;
  readings++;
  metrics->num_links = ROCM == 6 ? 8 : 2;
  for (unsigned port = 0; port < 8; port++) {
    int wired = !UNSUPPORTED && (port == 1 || port == 2);
    if (ROCM > 6) metrics->links[port].bdf.as_uint = wired ? (port + 1) << 8 : UINT64_MAX;
    metrics->links[port].bit_rate = UNSUPPORTED ? UINT16_MAX : 32;
    metrics->links[port].max_bandwidth = UNSUPPORTED ? UINT16_MAX : ROCM == 6 ? 16 : 512;
    metrics->links[port].link_type = AMDSMI_LINK_TYPE_XGMI;
    metrics->links[port].read = wired ? readings * port : UINT64_MAX;
    metrics->links[port].write = wired ? readings * port * 10 : UINT64_MAX;
  }
  return 0;
}
#endif
