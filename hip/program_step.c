// What each step of a stress program calls.
#include <stdio.h>

#include "device.h"
#include "program.h"

enum { MOST_ARG_WORDS = 1024, HEADER_WORDS = sizeof(gs_program_args) / sizeof(gs_u32) };

// A launch with its arguments. The runtimes copy both during the call.
typedef struct {
  gs_any_launch launch;
  void *params[1];
  struct {
    gs_program_args header;
    gs_u32 rest[MOST_ARG_WORDS - HEADER_WORDS];
  } args;
} kernel_call;

static const gs_any_launch *prepare(kernel_call *call, const gs_step *step, const gs_object *kernel) {
  call->args.header = step->args;
  for (unsigned i = HEADER_WORDS; i < step->arg_words; i++) call->args.rest[i - HEADER_WORDS] = step->pattern + i - HEADER_WORDS;
  call->params[0] = &call->args;
  call->launch = step->launch;
  call->launch.function = kernel->handle;
  call->launch.params = step->arg_words ? call->params : NULL;
  return &call->launch;
}

#define GEOMETRY(l) (l)->grid[0], (l)->grid[1], (l)->grid[2], (l)->block[0], (l)->block[1], (l)->block[2], (l)->shared_bytes

static gs_status made(gs_object *object, gs_step_code release, gs_status status) {
  if (!status.code) object->release = release;
  return status;
}

static gs_status made_graph(gs_object *object, gs_status status) {
  object->holder = object->handle;
  return made(object, GS_DO_DESTROY_GRAPH, status);
}

static gs_status freed(gs_object *object, gs_status status) { return made(object, GS_DO_NOTHING, status); }

// The name becomes a quote, which shows up a tool that keeps the pointer. The
// buffer lasts as long as the process, since a profiler may read it at exit.
static gs_status find_and_overwrite(const gs_runtime *runtime, gs_object *kernel, const char *symbol) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static char name[GS_MOST_SYMBOL + 1];
  pthread_mutex_lock(&lock);
  snprintf(name, sizeof name, "%s", symbol);
  gs_status status = GS_CALL(runtime->module_function, &kernel->handle, kernel->holder, name);
  snprintf(name, sizeof name, "'");
  pthread_mutex_unlock(&lock);
  return status;
}

static gs_status add_conditional(const gs_step *step, gs_place place) {
  const gs_device *device = step->program->device;
  const gs_node_calls *nodes = &device->runtime->nodes;
  gs_object *node = step->objects[0];
  gs_conditional conditional = {.loops = step->code == GS_DO_WHILE_NODE, .taken = step->number != 0};
  GS_TRY(nodes->add_conditional(device, &node->handle, place, &conditional));
  node->holder = conditional.body;
  if (!conditional.loops) return GS_OK;
  kernel_call call;
  prepare(&call, step, step->objects[2]);
  call.args.header.condition = conditional.handle;
  return nodes->add_kernel(&(void *){0}, (gs_place){.graph = conditional.body}, &call.launch);
}

static gs_status add_node(const gs_step *step) {
  const gs_runtime *runtime = step->program->device->runtime;
  void *after[step->count + 1], **node = &step->objects[0]->handle;
  for (int i = 0; i < step->count; i++) after[i] = step->after[i]->handle;
  gs_place place = {step->objects[1]->holder, step->count ? after : NULL, (size_t)step->count};
  kernel_call call;
  switch (step->code) {
    case GS_DO_KERNEL_NODE: return runtime->nodes.add_kernel(node, place, prepare(&call, step, step->objects[2]));
    case GS_DO_EMPTY_NODE: return GS_CALL(runtime->graph_add_empty, node, place.graph, place.after, place.count);
    case GS_DO_CHILD_NODE:
      return GS_CALL(runtime->graph_add_child, node, place.graph, place.after, place.count, step->objects[2]->handle);
    default: return add_conditional(step, place);
  }
}

gs_status gs_step_run(gs_step *step) {
  gs_program *program = step->program;
  const gs_runtime *runtime = program->device->runtime;
  gs_object *a = step->objects[0], *b = step->objects[1], *c = step->objects[2];
  kernel_call call;
  switch (step->code) {
    case GS_DO_NOTHING: break;
    case GS_DO_LOAD:
    case GS_DO_LOAD_AND_OVERWRITE:
      GS_TRY(made(a, GS_DO_UNLOAD, GS_CALL(runtime->module_load, &a->holder, step->image)));
      if (step->code == GS_DO_LOAD_AND_OVERWRITE) return find_and_overwrite(runtime, a, step->text);
      return GS_CALL(runtime->module_function, &a->handle, a->holder, step->text);
    case GS_DO_UNLOAD: return freed(a, GS_CALL(runtime->module_unload, a->holder));
    case GS_DO_LAUNCH:
      prepare(&call, step, a);
      return GS_CALL(runtime->launch, a->handle, GEOMETRY(&call.launch), b->handle, call.launch.params, NULL);
    case GS_DO_LAUNCH_COOPERATIVE:
      prepare(&call, step, a);
      return GS_CALL(runtime->launch_cooperative, a->handle, GEOMETRY(&call.launch), b->handle, call.launch.params);

    case GS_DO_STREAM: return made(a, GS_DO_DESTROY_STREAM, GS_CALL(runtime->stream_create, &a->handle, step->stream_flags));
    case GS_DO_STREAM_PRIORITY:
      return made(a, GS_DO_DESTROY_STREAM, GS_CALL(runtime->stream_create_priority, &a->handle, step->stream_flags, step->number));
    case GS_DO_STREAM_PARTITION:
      return made(a, GS_DO_DESTROY_STREAM, runtime->vendor.partition_stream(&program->partitions[step->number], &a->handle));
    case GS_DO_EVENT: return made(a, GS_DO_DESTROY_EVENT, GS_CALL(runtime->event_create, &a->handle, GS_EVENT_DISABLE_TIMING));
    case GS_DO_RECORD: return GS_CALL(runtime->event_record, a->handle, b->handle);
    case GS_DO_WAIT: return GS_CALL(runtime->stream_wait_event, a->handle, b->handle, 0);
    case GS_DO_SYNC_STREAM: return GS_CALL(runtime->stream_sync, a->handle);
    case GS_DO_SYNC_EVENT: return GS_CALL(runtime->event_sync, a->handle);
    case GS_DO_DESTROY_STREAM: return freed(a, GS_CALL(runtime->stream_destroy, a->handle));
    case GS_DO_DESTROY_EVENT: return freed(a, GS_CALL(runtime->event_destroy, a->handle));
    case GS_DO_DESTROY_GRAPH: return freed(a, GS_CALL(runtime->graph_destroy, a->handle));
    case GS_DO_DESTROY_EXEC: return freed(a, GS_CALL(runtime->graph_exec_destroy, a->handle));

    case GS_DO_COPY_TO_DEVICE: return GS_CALL(runtime->copy_to_device, step->to, step->from, step->bytes, c->handle);
    case GS_DO_COPY_TO_HOST: return GS_CALL(runtime->copy_to_host, step->to, step->from, step->bytes, c->handle);
    case GS_DO_COPY_ON_DEVICE: return GS_CALL(runtime->copy_on_device, step->to, step->from, step->bytes, c->handle);
    case GS_DO_MEMSET: return GS_CALL(runtime->fill, step->to, (unsigned char)step->number, step->bytes, b->handle);
    case GS_DO_CHECK: gs_host_sign(step); break;
    case GS_DO_CALLBACK: return GS_CALL(runtime->call_back, a->handle, gs_host_sign, step);

    case GS_DO_GRAPH: return made_graph(a, GS_CALL(runtime->graph_create, &a->handle, 0));
    case GS_DO_KERNEL_NODE:
    case GS_DO_EMPTY_NODE:
    case GS_DO_CHILD_NODE:
    case GS_DO_IF_NODE:
    case GS_DO_WHILE_NODE: return add_node(step);
    case GS_DO_BEGIN_CAPTURE: return GS_CALL(runtime->capture_begin, a->handle, GS_CAPTURE_THREAD_LOCAL);
    case GS_DO_END_CAPTURE: return made_graph(a, GS_CALL(runtime->capture_end, b->handle, &a->handle));
    case GS_DO_CLONE: return made_graph(a, GS_CALL(runtime->graph_clone, &a->handle, b->handle));
    case GS_DO_INSTANTIATE: return made(a, GS_DO_DESTROY_EXEC, GS_CALL(runtime->graph_instantiate, &a->handle, b->handle, 0));
    case GS_DO_REPLAY: return GS_CALL(runtime->graph_launch, a->handle, b->handle);
    case GS_DO_SET_NODE: return runtime->nodes.set_kernel(a->handle, b->handle, prepare(&call, step, c));
    case GS_DO_EDIT_NODE: return runtime->nodes.set_kernel(NULL, a->handle, prepare(&call, step, b));
    case GS_DO_UPDATE: return runtime->nodes.update(a->handle, b->handle);
    case GS_DO_ENABLE:
    case GS_DO_DISABLE: return GS_CALL(runtime->node_set_enabled, a->handle, b->handle, step->code == GS_DO_ENABLE);

    case GS_DO_MARK: gs_mark(step->text); break;
    case GS_DO_PUSH: gs_range_push(step->text); break;
    case GS_DO_POP: gs_range_pop(); break;
    case GS_DO_BEGIN_RANGE: a->range = gs_range_start(step->text); break;
    case GS_DO_END_RANGE: gs_range_stop(a->range); break;
    case GS_DO_PAUSE:
    case GS_DO_RESUME: return gs_device_set_profiling(program->device, step->code == GS_DO_RESUME);

    case GS_DO_START: return gs_threads_start(program, step->first, step->count);
    case GS_DO_JOIN: gs_threads_join(program, step->first, step->count); break;
  }
  return GS_OK;
}

bool gs_program_supports(const gs_runtime *runtime, gs_step_code code) {
  switch (code) {
    case GS_DO_LAUNCH_COOPERATIVE: return runtime->launch_cooperative.call;
    case GS_DO_STREAM_PRIORITY: return runtime->stream_create_priority.call;
    case GS_DO_CALLBACK: return runtime->call_back.call;
    case GS_DO_KERNEL_NODE: return runtime->nodes.add_kernel;
    case GS_DO_IF_NODE: return runtime->nodes.add_conditional;
    case GS_DO_UPDATE: return runtime->nodes.update && runtime->nodes.set_kernel;
    case GS_DO_ENABLE: return runtime->node_set_enabled.call;
    default: return true;
  }
}
