// The CPU device's graphs. An executable graph runs its nodes one at a time, in
// a random order that the edges allow, so nothing can count on more than those.
#include <stdlib.h>
#include <string.h>

#include "cpu.h"

typedef enum { WORK, EMPTY, CHILD, CONDITIONAL } node_kind;

typedef struct {
  node_kind kind;
  bool loops, taken;  // a conditional node's
  gs_cpu_work work;
  gs_cpu_graph *body;
  size_t first_edge, edges;
} node;

// A node's handle.
typedef struct name {
  gs_cpu_graph *graph;
  size_t index;
  struct name *next;
} name;

struct gs_cpu_graph {
  node *nodes;
  size_t *edges;
  size_t count, capacity, edge_count, edge_capacity;
  name *names;
};

static bool reserve(void *array, size_t *capacity, size_t needed, size_t size) {
  if (needed <= *capacity) return true;
  void *larger = realloc(*(void **)array, 2 * needed * size);
  if (!larger) return false;
  *(void **)array = larger;
  *capacity = 2 * needed;
  return true;
}

static int add(gs_cpu_graph *g, node added, const size_t *after, size_t count) {
  if (!reserve(&g->nodes, &g->capacity, g->count + 1, sizeof(node)) ||
      !reserve(&g->edges, &g->edge_capacity, g->edge_count + count, sizeof(size_t))) {
    return GS_OUT_OF_MEMORY;
  }
  added.first_edge = g->edge_count;
  added.edges = count;
  for (size_t i = 0; i < count; i++) g->edges[g->edge_count++] = after[i];
  g->nodes[g->count++] = added;
  return 0;
}

int gs_cpu_capture(gs_cpu_graph *graph, gs_cpu_frontier *last, const gs_cpu_work *work) {
  int code = add(graph, (node){.work = *work}, last->nodes, last->count);
  last->nodes[0] = graph->count - 1;
  last->count = 1;
  return code;
}

static int add_named(void **handle, gs_place place, node added) {
  gs_cpu_graph *g = place.graph;
  size_t after[place.count + 1];
  for (size_t i = 0; i < place.count; i++) after[i] = ((const name *)place.after[i])->index;
  name *named = malloc(sizeof *named);
  if (!named) return GS_OUT_OF_MEMORY;
  *named = (name){g, g->count, g->names};
  *handle = g->names = named;
  return add(g, added, after, place.count);
}

int gs_cpu_graph_create(void **graph, unsigned flags) {
  (void)flags;
  *graph = calloc(1, sizeof(gs_cpu_graph));
  return *graph ? 0 : GS_OUT_OF_MEMORY;
}

int gs_cpu_graph_destroy(void *graph) {
  gs_cpu_graph *g = graph;
  for (size_t i = 0; i < g->count; i++) {
    if (g->nodes[i].body) gs_cpu_graph_destroy(g->nodes[i].body);
  }
  for (name *next; g->names; g->names = next) {
    next = g->names->next;
    free(g->names);
  }
  free(g->nodes);
  free(g->edges);
  free(g);
  return 0;
}

int gs_cpu_graph_clone(void **clone, void *graph) {
  const gs_cpu_graph *g = graph;
  int code = gs_cpu_graph_create(clone, 0);
  for (size_t i = 0; i < g->count && !code; i++) {
    node copy = g->nodes[i];
    if (copy.body) code = gs_cpu_graph_clone((void **)&copy.body, copy.body);
    if (!code) code = add(*clone, copy, g->edges + copy.first_edge, copy.edges);
  }
  return code;
}

int gs_cpu_graph_add_empty(void **handle, void *graph, void *const *after, size_t count) {
  return add_named(handle, (gs_place){graph, after, count}, (node){.kind = EMPTY});
}

int gs_cpu_graph_add_child(void **handle, void *graph, void *const *after, size_t count, void *child) {
  node added = {.kind = CHILD};
  int code = gs_cpu_graph_clone((void **)&added.body, child);
  return code ? code : add_named(handle, (gs_place){graph, after, count}, added);
}

static gs_status add_kernel(void **handle, gs_place place, const gs_any_launch *launch) {
  node added = {.kind = WORK};
  int code = gs_cpu_prepare(&added.work, launch);
  return (gs_status){code ? code : add_named(handle, place, added), "cpu_graph_add_kernel"};
}

static gs_status add_conditional(const gs_device *device, void **handle, gs_place place, gs_conditional *made) {
  (void)device;
  int code = gs_cpu_graph_create(&made->body, 0);
  node added = {.kind = CONDITIONAL, .loops = made->loops, .taken = made->taken, .body = made->body};
  return (gs_status){code ? code : add_named(handle, place, added), "cpu_graph_add_conditional"};
}

// A script is a graph's nodes in the order that they run. Replays in flight share it, so a change makes a new one.
typedef struct script {
  unsigned holders;
  size_t count;
  struct line {
    size_t node;
    bool disabled, loops;
    gs_cpu_work work;
    struct script *body;
  } lines[];
} script;

static void drop(script *s) {
  if (!s || !gs_cpu_let_go(&s->holders)) return;
  for (size_t i = 0; i < s->count; i++) drop(s->lines[i].body);
  free(s);
}

static script *new_script(size_t count) {
  script *s = calloc(1, sizeof *s + count * sizeof *s->lines);
  if (s) *s = (script){.holders = 1, .count = count};
  return s;
}

typedef struct {
  size_t rank, node;
} ranked;

static int by_rank(const void *a, const void *b) {
  size_t x = ((const ranked *)a)->rank, y = ((const ranked *)b)->rank;
  return (x > y) - (x < y);
}

static script *compile(const gs_cpu_graph *g) {
  script *s = new_script(g->count);
  ranked *order = calloc(g->count + 1, sizeof *order);
  bool whole = s && order;
  unsigned seed = (unsigned)gs_now();
  for (size_t i = 0; i < g->count && whole; i++) {
    const size_t *edges = g->edges + g->nodes[i].first_edge;
    for (size_t e = 0; e < g->nodes[i].edges; e++) {
      if (order[edges[e]].rank > order[i].rank) order[i].rank = order[edges[e]].rank;
    }
    order[i] = (ranked){order[i].rank + 1 + (size_t)rand_r(&seed) % 16, i};
  }
  if (whole) qsort(order, g->count, sizeof *order, by_rank);
  for (size_t i = 0; i < g->count && whole; i++) {
    const node *n = &g->nodes[order[i].node];
    s->lines[i] = (struct line){order[i].node, n->kind == CONDITIONAL && !n->taken, n->loops, n->work, n->body ? compile(n->body) : NULL};
    whole = !n->body || s->lines[i].body;
  }
  free(order);
  if (whole) return s;
  drop(s);
  return NULL;
}

_Thread_local bool gs_cpu_loop_again;

static void run_script(const script *s) {
  for (const struct line *line = s->lines; line < s->lines + s->count; line++) {
    if (line->disabled) continue;
    if (line->work.run) line->work.run(&line->work);
    if (!line->body) continue;
    do run_script(line->body);
    while (line->loops && gs_cpu_loop_again);
  }
}

typedef struct {
  script *script;
  // Replays take turns, whatever their streams.
  gs_cpu_fence turns;
  unsigned holders;
} exec;

int gs_cpu_graph_instantiate(void **handle, void *graph, unsigned long long flags) {
  if (flags) return GS_INVALID_VALUE;
  exec *x = malloc(sizeof *x);
  if (!x) return GS_OUT_OF_MEMORY;
  *x = (exec){compile(graph), GS_CPU_FENCE_INITIALIZER, 1};
  if (!x->script) {
    free(x);
    return GS_OUT_OF_MEMORY;
  }
  *handle = x;
  return 0;
}

int gs_cpu_graph_exec_destroy(void *handle) {
  exec *x = handle;
  if (!gs_cpu_let_go(&x->holders)) return 0;
  drop(x->script);
  free(x);
  return 0;
}

static void run_replay(const gs_cpu_work *work) {
  exec *x = work->object;
  gs_cpu_fence_wait(&x->turns, work->generation - 1);
  run_script(work->detail);
  gs_cpu_fence_reach(&x->turns, work->generation);
  drop(work->detail);
  gs_cpu_graph_exec_destroy(x);
}

int gs_cpu_graph_launch(void *handle, void *on) {
  exec *x = handle;
  if (gs_cpu_capturing(on)) return GS_NOT_SUPPORTED;
  gs_cpu_hold(&x->holders);
  gs_cpu_hold(&x->script->holders);
  return gs_cpu_submit(on, &(gs_cpu_work){.run = run_replay, .object = x, .detail = x->script, .generation = gs_cpu_fence_next(&x->turns)});
}

// unshare_script gives an executable graph a script that no replay in flight has.
static script *unshare_script(exec *x) {
  script *copy = new_script(x->script->count);
  if (!copy) return NULL;
  memcpy(copy->lines, x->script->lines, copy->count * sizeof *copy->lines);
  for (size_t i = 0; i < copy->count; i++) {
    if (copy->lines[i].body) gs_cpu_hold(&copy->lines[i].body->holders);
  }
  drop(x->script);
  return x->script = copy;
}

static struct line *line_to_change(exec *x, const name *named) {
  script *s = unshare_script(x);
  for (size_t i = 0; s && i < s->count; i++) {
    if (s->lines[i].node == named->index) return &s->lines[i];
  }
  return NULL;
}

int gs_cpu_node_set_enabled(void *handle, void *named, unsigned enabled) {
  struct line *line = line_to_change(handle, named);
  if (line) line->disabled = !enabled;
  return line ? 0 : GS_INVALID_VALUE;
}

static gs_status set_kernel(void *handle, void *node_handle, const gs_any_launch *launch) {
  const name *named = node_handle;
  struct line *line = handle ? line_to_change(handle, named) : NULL;
  int code = handle && !line ? GS_INVALID_VALUE : gs_cpu_prepare(line ? &line->work : &named->graph->nodes[named->index].work, launch);
  return (gs_status){code, "cpu_graph_set_kernel"};
}

static gs_status update(void *handle, void *graph) {
  const gs_cpu_graph *g = graph;
  script *s = unshare_script(handle);
  if (!s || s->count != g->count) return (gs_status){GS_INVALID_VALUE, "cpu_graph_update"};
  for (size_t i = 0; i < s->count; i++) s->lines[i].work = g->nodes[s->lines[i].node].work;
  return GS_OK;
}

const gs_node_calls gs_cpu_node_calls = {add_kernel, set_kernel, update, add_conditional};
