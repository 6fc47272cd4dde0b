// The calls by which the runtime reaches the driver: libc's, for the device
// nodes and sysfs, and libdrm's.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libdrm/amdgpu.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "kfd.h"

static struct settings current;

static uint64_t number(const char *name) {
  const char *text = getenv(name);
  return text ? strtoull(text, NULL, 10) : 0;
}

static void read_settings(void) {
  current = (struct settings){
      .dir = getenv("MOCK_KFD_DIR"),
      .gpus = number("MOCK_KFD_GPUS"),
      .vram = number("MOCK_KFD_VRAM"),
      .clock_khz = number("MOCK_KFD_CLOCK_KHZ"),
      .hide_clock = number("MOCK_KFD_HIDE_CLOCK"),
      .kfd_errno = number("MOCK_KFD_ERRNO"),
      .dri_errno = number("MOCK_KFD_DRI_ERRNO"),
      .wsl = number("MOCK_KFD_WSL"),
      .drop = number("MOCK_KFD_DROP"),
      .twice = number("MOCK_KFD_DOUBLE"),
      .hold = number("MOCK_KFD_HOLD"),
      .corrupt = number("MOCK_KFD_CORRUPT"),
  };
  if (!current.dir || current.gpus > MAX_GPUS) fault("set MOCK_KFD_DIR, and at most %d GPUs", MAX_GPUS);
}

const struct settings *settings(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_settings);
  return &current;
}

// The driver's system counter is this clock, and so is rocprofiler-sdk's.
uint64_t host_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

// The offset keeps a program from taking ticks for host time and being right.
static uint64_t wall_clock_at(uint64_t ns) {
  return (1ull << 44) + (uint64_t)((unsigned __int128)ns * settings()->clock_khz / 1000000);
}

uint64_t wall_clock(void) { return wall_clock_at(host_ns()); }

static int journal_fd;

static void open_journal(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%d.jsonl", settings()->dir, getpid());
  journal_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

// Each line is one write, so the journal is whole however the process ends.
void journal(const char *format, ...) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_journal);
  char line[1024];
  va_list args;
  va_start(args, format);
  int length = vsnprintf(line, sizeof line, format, args);
  va_end(args);
  if (length >= (int)sizeof line || write(journal_fd, line, length) != length) fault("cannot write the journal");
}

// No exit code of the programs is 99, so no test can take a fault for a verdict.
void fault(const char *format, ...) {
  va_list args;
  va_start(args, format);
  fputs("mock kfd: ", stderr);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
  va_end(args);
  _exit(99);
}

static const char *after(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static const char *redirect(const char *path, char moved[PATH_MAX]) {
  const char *rest = after(path, "/sys/devices/virtual/kfd/kfd/topology");
  if (!rest) rest = after(path, "/sys/class/kfd/kfd/topology");
  if (!rest) return path;
  snprintf(moved, PATH_MAX, "%s/topology%s", settings()->dir, rest);
  return moved;
}

FILE *fopen(const char *path, const char *mode) {
  char moved[PATH_MAX];
  __typeof__(fopen) *next = dlsym(RTLD_NEXT, "fopen");
  return next(redirect(path, moved), mode);
}

// std::ifstream opens files with this, and std::filesystem looks for them with stat.
FILE *fopen64(const char *path, const char *mode) __attribute__((alias("fopen")));

int stat(const char *path, struct stat *status) {
  char moved[PATH_MAX];
  return fstatat(AT_FDCWD, redirect(path, moved), status, 0);
}

DIR *opendir(const char *path) {
  char moved[PATH_MAX];
  __typeof__(opendir) *next = dlsym(RTLD_NEXT, "opendir");
  return next(redirect(path, moved));
}

static int fail(int error) {
  errno = error;
  return -1;
}

static int open_node(int error) { return error ? fail(error) : memory_open(); }

static bool is_in_the_program(void *address) {
  Dl_info info;
  return dladdr(address, &info) && !strstr(info.dli_fname, ".so");
}

int open(const char *path, int flags, ...) {
  // Under WSL2, ROCr goes through a Windows library. Here it keeps /dev/kfd.
  if (after(path, "/dev/") && settings()->wsl && is_in_the_program(__builtin_return_address(0))) {
    if (strcmp(path, "/dev/dxg") == 0) return memory_open();
    if (strcmp(path, "/dev/kfd") == 0) return fail(ENOENT);
  }
  if (strcmp(path, "/dev/kfd") == 0) return open_node(settings()->kfd_errno);
  if (after(path, "/dev/dri/renderD")) return open_node(settings()->dri_errno);
  // The machine's own GPUs, if it has any, stay out of the test.
  if (after(path, "/dev/nvidia") || after(path, "/dev/dxg")) return fail(ENOENT);
  va_list args;
  va_start(args, flags);
  mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
  va_end(args);
  char moved[PATH_MAX];
  return syscall(SYS_openat, AT_FDCWD, redirect(path, moved), flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int drmOpenRender(int minor) {
  (void)minor;
  return open_node(settings()->dri_errno);
}

struct amdgpu_device {
  int fd;
};

int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, amdgpu_device_handle *device) {
  *major = 3;
  *minor = 57;
  if (!(*device = malloc(sizeof **device))) return -ENOMEM;
  (*device)->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device) {
  close(device->fd);
  free(device);
  return 0;
}

int amdgpu_device_get_fd(amdgpu_device_handle device) { return device->fd; }

const char *amdgpu_get_marketing_name(amdgpu_device_handle device) {
  (void)device;
  return "Mock AMD GPU";
}

int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
  (void)device;
  *info = (struct amdgpu_gpu_info){.gpu_counter_freq = settings()->hide_clock ? 0 : settings()->clock_khz};
  return 0;
}

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args) {
  struct kfd_process_device_apertures *apertures = (void *)args->kfd_process_device_apertures_ptr;
  if (!apertures || args->num_of_nodes > settings()->gpus) args->num_of_nodes = settings()->gpus;
  for (uint32_t gpu = 0; apertures && gpu < args->num_of_nodes; gpu++) {
    apertures[gpu] = (struct kfd_process_device_apertures){
        .lds_base = 1ull << 48,
        .lds_limit = (1ull << 48) + UINT32_MAX,
        .scratch_base = 2ull << 48,
        .scratch_limit = (2ull << 48) + UINT32_MAX,
        .gpuvm_base = 16 << 20,
        .gpuvm_limit = (1ull << 47) - 1,
        .gpu_id = FIRST_GPU_ID + gpu,
    };
  }
  return 0;
}

// All three come from one reading, since ROCr converts every packet's times by their offset.
static int get_clocks(struct kfd_ioctl_get_clock_counters_args *args) {
  uint64_t now = host_ns();
  args->gpu_clock_counter = wall_clock_at(now);
  args->cpu_clock_counter = args->system_clock_counter = now;
  args->system_clock_freq = 1000000000;
  return 0;
}

// Unmapping takes the same arguments as mapping.
static int map_memory(struct kfd_ioctl_map_memory_to_gpu_args *args, bool mapped) {
  args->n_success = args->n_devices;
  return memory_map(args->handle, (const uint32_t *)args->device_ids_array_ptr, args->n_devices, mapped);
}

static int get_available_memory(struct kfd_ioctl_get_available_memory_args *args) {
  args->available = memory_available(args->gpu_id - FIRST_GPU_ID);
  return 0;
}

static int set_xnack_mode(struct kfd_ioctl_set_xnack_mode_args *args) {
  if (args->xnack_enabled > 0) return EPERM;
  args->xnack_enabled = 0;
  return 0;
}

// Requests are told apart by number alone, since their structs grow between releases.
static int serve(unsigned long request, void *args) {
#define IS(name) _IOC_NR(AMDKFD_IOC_##name)
  switch (_IOC_NR(request)) {
    case IS(GET_VERSION):
      *(struct kfd_ioctl_get_version_args *)args = (struct kfd_ioctl_get_version_args){1, 11};
      return 0;
    case IS(GET_PROCESS_APERTURES_NEW): return get_apertures(args);
    case IS(GET_CLOCK_COUNTERS): return get_clocks(args);
    case IS(SET_XNACK_MODE): return set_xnack_mode(args);
    case IS(AVAILABLE_MEMORY): return get_available_memory(args);
    case IS(ALLOC_MEMORY_OF_GPU): return memory_allocate(args);
    case IS(FREE_MEMORY_OF_GPU): return memory_free(((struct kfd_ioctl_free_memory_of_gpu_args *)args)->handle);
    case IS(MAP_MEMORY_TO_GPU): return map_memory(args, true);
    case IS(UNMAP_MEMORY_FROM_GPU): return map_memory(args, false);
    case IS(CREATE_EVENT): return event_create(args);
    case IS(SET_EVENT): return event_raise();
    case IS(WAIT_EVENTS): return event_wait(args);
    case IS(CREATE_QUEUE): return queue_create(args);
    case IS(DESTROY_QUEUE): return queue_destroy(((struct kfd_ioctl_destroy_queue_args *)args)->queue_id);
    case IS(SET_CU_MASK): return queue_set_cu_mask(args);
    case IS(ACQUIRE_VM):
    case IS(ALLOC_QUEUE_GWS):  // for cooperative launches
    case IS(DESTROY_EVENT):
    case IS(GET_TILE_CONFIG):
    case IS(RESET_EVENT):
    case IS(SET_MEMORY_POLICY):
    case IS(SET_SCRATCH_BACKING_VA):
    case IS(SET_TRAP_HANDLER):
    case IS(UPDATE_QUEUE): return 0;
    default: return EINVAL;  // as a kernel without the feature answers: shared virtual memory, say
  }
#undef IS
}

int ioctl(int fd, unsigned long request, ...) {
  va_list list;
  va_start(list, request);
  void *args = va_arg(list, void *);
  va_end(list);
  if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || !memory_is_open_as(fd)) return syscall(SYS_ioctl, fd, request, args);
  int error = serve(request, args);
  return error ? fail(error) : 0;
}
