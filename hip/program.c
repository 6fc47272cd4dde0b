// The threads of a stress program, and its host functions.
#define _GNU_SOURCE
#include "program.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "device.h"

gs_status gs_program_alloc(const gs_device *device, bool on_host, size_t bytes, void **memory) {
  if (!on_host) return gs_buffer_alloc(device, false, bytes, memory);
  GS_TRY(gs_device_bind(device));
  return GS_CALL(device->runtime->host_alloc, memory, bytes, device->runtime->vendor.ring_flags);
}

void gs_name_built_in_streams(gs_object *shared, gs_object *per_thread) {
  shared->handle = GS_DEFAULT_STREAM;
  per_thread->handle = GS_PER_THREAD_STREAM;
}

static void fail(const gs_program_thread *thread, gs_status status) {
  gs_program *program = thread->program;
  __atomic_store_n(&program->stop, 1, __ATOMIC_RELAXED);
  pthread_mutex_lock(&program->lock);
  if (!program->failure.code) {
    program->failure = status;
    program->failed = thread;
  }
  pthread_cond_broadcast(&program->ended);
  pthread_mutex_unlock(&program->lock);
}

static bool stopped(gs_program *program) { return __atomic_load_n(&program->stop, __ATOMIC_RELAXED); }

// A step is read once, so it is in no cache. This lets it arrive during the call before it.
static void prefetch(const gs_step *step) {
  enum { CACHE_LINE = 64 };
  for (size_t at = 0; at < sizeof *step; at += CACHE_LINE) __builtin_prefetch((const char *)step + at);
}

static void run_steps(gs_program_thread *thread) {
  if (thread->bounds) thread->bounds[0] = gs_now();
  for (size_t i = 0; i < thread->count && !stopped(thread->program); i++) {
    gs_step *step = &thread->steps[i];
    if (i + 2 < thread->count) prefetch(step + 2);
    gs_status status = gs_step_run(step);
    if (thread->bounds) thread->bounds[i + 1] = gs_now();
    if (status.code) {
      fail(thread, status);
      return;
    }
    __atomic_store_n(&thread->next, i + 1, __ATOMIC_RELAXED);
  }
}

static _Thread_local bool in_program;

static gs_status enter(gs_program_thread *thread) {
  in_program = true;
  __atomic_store_n(&thread->id, (uint64_t)syscall(SYS_gettid), __ATOMIC_RELAXED);
  gs_probe_attach(&thread->probe);
  return gs_device_bind(thread->program->device);
}

static void *run_thread(void *argument) {
  gs_program_thread *thread = argument;
  gs_status status = enter(thread);
  if (status.code) fail(thread, status);
  run_steps(thread);
  return NULL;
}

static gs_status run_to_the_end(gs_program_thread *thread) {
  gs_program *program = thread->program;
  const gs_runtime *runtime = program->device->runtime;
  GS_TRY(enter(thread));
  GS_TRY(GS_CALL(runtime->fill, program->counters, 0, program->counter_count * sizeof(gs_u32), GS_DEFAULT_STREAM));
  GS_TRY(GS_CALL(runtime->stream_sync, GS_DEFAULT_STREAM));
  program->start = gs_now();
  run_steps(thread);
  // A stopped thread may be in a capture, which this sync would turn into another error.
  return stopped(program) ? GS_OK : GS_CALL(runtime->device_sync);
}

static void *run_main(void *argument) {
  gs_program_thread *thread = argument;
  gs_program *program = thread->program;
  gs_status status = run_to_the_end(thread);
  if (status.code) fail(thread, status);
  pthread_mutex_lock(&program->lock);
  program->end = gs_now();
  program->over = true;
  pthread_cond_broadcast(&program->ended);
  pthread_mutex_unlock(&program->lock);
  return NULL;
}

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
#define CRASH_SIGNALS (sizeof crash_signals / sizeof *crash_signals)

// The thread takes only the signals of a crash. The rest are the Go runtime's to handle.
static gs_status start_thread(gs_program_thread *thread, void *(*run)(void *)) {
  enum { STACK_BYTES = 8 << 20 };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (size_t i = 0; i < CRASH_SIGNALS; i++) sigdelset(&blocked, crash_signals[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  int error = pthread_create(&thread->handle, &attributes, run, thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return error ? (gs_status){GS_OUT_OF_MEMORY, "pthread_create"} : GS_OK;
}

gs_status gs_threads_start(gs_program *program, int first, int count) {
  for (int i = first; i < first + count; i++) GS_TRY(start_thread(&program->threads[i], run_thread));
  return GS_OK;
}

void gs_threads_join(gs_program *program, int first, int count) {
  for (int i = first; i < first + count; i++) pthread_join(program->threads[i].handle, NULL);
}

gs_status gs_program_start(gs_program *program) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&program->ended, &attributes);
  pthread_condattr_destroy(&attributes);
  pthread_mutex_init(&program->lock, NULL);
  return start_thread(&program->threads[0], run_main);
}

bool gs_program_wait(gs_program *program, int64_t ns) {
  int64_t until = gs_now() + ns;
  pthread_mutex_lock(&program->lock);
  if (!program->over && !program->failure.code) {
    pthread_cond_timedwait(&program->ended, &program->lock, &(struct timespec){until / 1000000000, until % 1000000000});
  }
  bool ended = program->over || program->failure.code;
  pthread_mutex_unlock(&program->lock);
  return ended;
}

gs_status gs_program_failure(gs_program *program, size_t *thread) {
  pthread_mutex_lock(&program->lock);
  gs_status failure = program->failure;
  if (failure.code) *thread = (size_t)(program->failed - program->threads);
  pthread_mutex_unlock(&program->lock);
  return failure;
}

// Later objects go first, since they may refer to earlier ones. Modules go last for the same reason.
gs_status gs_program_release(gs_program *program) {
  gs_threads_join(program, 0, 1);
  GS_TRY(gs_device_bind(program->device));
  for (int modules = 0; modules < 2; modules++) {
    for (size_t i = program->object_count; i-- > 0;) {
      gs_object *object = &program->objects[i];
      if ((object->release == GS_DO_UNLOAD) != modules) continue;
      GS_TRY(gs_step_run(&(gs_step){.code = object->release, .objects = {object}, .program = program}));
    }
  }
  return GS_OK;
}

static bool is_signed(const gs_program *program, gs_u32 ticket) {
  return __atomic_load_n(&program->records[ticket].started, __ATOMIC_ACQUIRE) != 0;
}

void gs_host_sign(void *argument) {
  // Only kernels that are running leave gaps in the ledger, and no device runs this many at once.
  enum { WIDEST_GAP = 1024 };
  const gs_step *step = argument;
  gs_program *program = step->program;
  gs_u32 checksum = 0;
  for (size_t i = 0; i < step->bytes / sizeof(gs_u32); i++) checksum = checksum * 31 + ((const gs_u32 *)step->from)[i];
  pthread_mutex_lock(&program->lock);
  while (program->whole < program->capacity && is_signed(program, program->whole)) program->whole++;
  for (gs_u32 i = program->newest; i < program->capacity && i < program->newest + WIDEST_GAP; i++) {
    if (is_signed(program, i)) program->newest = i + 1;
  }
  if (program->host_count < program->host_capacity) {
    program->host_records[program->host_count++] = (gs_host_record){step->args.tag, checksum, program->whole, program->newest};
  }
  pthread_mutex_unlock(&program->lock);
}

static struct sigaction outer_handlers[CRASH_SIGNALS];
static int crash;
static uint64_t crashed_thread;

// Go gives each of its threads a signal stack, and the runtimes give theirs none.
// But HIP's compiler leaves one on the thread that first needs a built-in kernel.
static void on_crash(int sig, siginfo_t *info, void *context) {
  stack_t stack;
  if (in_program || (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)) {
    __atomic_store_n(&crashed_thread, (uint64_t)syscall(SYS_gettid), __ATOMIC_SEQ_CST);
    __atomic_store_n(&crash, sig, __ATOMIC_SEQ_CST);
    for (;;) pause();
  }
  for (size_t i = 0; i < CRASH_SIGNALS; i++) {
    if (crash_signals[i] != sig) continue;
    if (outer_handlers[i].sa_flags & SA_SIGINFO) {
      outer_handlers[i].sa_sigaction(sig, info, context);
      return;
    }
    // A fault comes again once this returns, and abort raises its signal again.
    sigaction(sig, &outer_handlers[i], NULL);
  }
}

void gs_guard_crashes(bool on) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static int users;
  pthread_mutex_lock(&lock);
  bool changes = on ? users++ == 0 : --users == 0;
  struct sigaction guard = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&guard.sa_mask);
  for (size_t i = 0; i < CRASH_SIGNALS && changes; i++) {
    sigaction(crash_signals[i], on ? &guard : &outer_handlers[i], on ? &outer_handlers[i] : NULL);
  }
  pthread_mutex_unlock(&lock);
}

int gs_crash(void) { return __atomic_load_n(&crash, __ATOMIC_SEQ_CST); }
uint64_t gs_crashed_thread(void) { return __atomic_load_n(&crashed_thread, __ATOMIC_SEQ_CST); }
