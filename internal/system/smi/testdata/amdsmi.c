// A stand-in for AMD SMI, with a GPU at 0000:01:00.0. Of its eight xGMI ports,
// 1 and 2 lead to buses 2 and 3, and each reading moves their counters on. With
// AMD's header on the include path, the compiler checks this file against it.
//
//   -DROCM=6      as ROCm 6: entries of seven words, no far ends, a width for a bandwidth
//   -DROCM=7      as ROCm 7.1: entries of six words
//   -DROCM=8      as later headers: seven words again
//   -DUNSUPPORTED every reading is the largest integer
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#if __has_include(<amd_smi/amdsmi.h>)
#include <amd_smi/amdsmi.h>
#else
typedef int amdsmi_status_t, amdsmi_clk_type_t;
typedef void *amdsmi_processor_handle;
enum { AMDSMI_LINK_TYPE_XGMI = ROCM == 6 ? 1 : 2, AMDSMI_CLK_TYPE_GFX = 0, AMDSMI_CLK_TYPE_MEM = 4, AMDSMI_INIT_AMD_GPUS = 2 };
typedef union {
  uint64_t as_uint;
} amdsmi_bdf_t;
typedef struct {
  char driver_version[256], driver_date[256], driver_name[256];
} amdsmi_driver_info_t;
typedef struct {
  uint32_t clk, others[7];
} amdsmi_clk_info_t;
typedef struct {
  uint64_t earlier[14], indep_throttle_status, later[214];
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
  snprintf(info->driver_version, sizeof info->driver_version, UNSUPPORTED ? "N/A" : "6.10.5");
  return 0;
}

amdsmi_status_t amdsmi_get_clock_info(amdsmi_processor_handle handle, amdsmi_clk_type_t type, amdsmi_clk_info_t *info) {
  info->clk = UNSUPPORTED ? UINT16_MAX : type == AMDSMI_CLK_TYPE_GFX ? 2100 : type == AMDSMI_CLK_TYPE_MEM ? 1300 : 1;
  return 0;
}

amdsmi_status_t amdsmi_get_gpu_metrics_info(amdsmi_processor_handle handle, amdsmi_gpu_metrics_t *metrics) {
  memset(metrics, 0xff, sizeof *metrics);
  if (!UNSUPPORTED) metrics->indep_throttle_status = 1ULL << 1 | 1ULL << 36;
  return 0;
}

amdsmi_status_t amdsmi_get_pcie_info(amdsmi_processor_handle handle, amdsmi_pcie_info_t *info) {
  memset(info, 0xff, sizeof *info);
  if (UNSUPPORTED) return 0;
  info->pcie_static.max_pcie_width = 16, info->pcie_static.max_pcie_speed = 32000;
  info->pcie_metric.pcie_width = 8, info->pcie_metric.pcie_speed = 2500;
  return 0;
}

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
