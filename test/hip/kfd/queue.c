// Hardware queues: a thread each, which polls its ring. One whose ring stays empty
// sleeps, and a single thread watches all of those.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kfd.h"

#define DOORBELLS 1024  // on each GPU, 8 bytes apiece

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue *queues[DOORBELLS];

// Lets time pass while a queue waits, and reports whether it still exists. It
// sleeps, since a yield would lose a whole time slice to a host thread that spins.
bool queue_pause(struct queue *queue) {
  usleep(queue->idle_polls++ < 200 ? 1 : 1000);
  return !queue->destroyed;
}

static bool is_empty(const struct queue *queue) { return *queue->read_index >= *queue->write_index; }

static void *watch(void *unused) {
  for (unsigned idle_polls = 0;; usleep(idle_polls++ < 200 ? 1 : 1000)) {
    pthread_mutex_lock(&lock);
    for (int id = 0; id < DOORBELLS; id++) {
      struct queue *queue = queues[id];
      if (!queue || !queue->asleep || is_empty(queue)) continue;
      queue->asleep = false;
      sem_post(&queue->wake);
      idle_polls = 0;
    }
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

static void *process(void *argument) {
  struct queue *queue = argument;
  while (!queue->destroyed) {
    if (queue->step(queue)) {
      queue->idle_polls = 0;
    } else if (queue->idle_polls >= 8 && is_empty(queue)) {
      queue->asleep = true;
      sem_wait(&queue->wake);
      queue->idle_polls = 0;
    } else {
      queue_pause(queue);
    }
  }
  return NULL;
}

// The threads stand for hardware, so they take none of the program's signals.
static int start(struct queue *queue) {
  static pthread_t watcher;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  sem_init(&queue->wake, 0, 0);
  int error = watcher ? 0 : pthread_create(&watcher, NULL, watch, NULL);
  if (!error) error = pthread_create(&queue->thread, NULL, process, queue);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

int queue_create(struct kfd_ioctl_create_queue_args *args) {
  if (args->gpu_id - FIRST_GPU_ID >= settings()->gpus || args->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE) return EINVAL;
  struct queue *queue = malloc(sizeof *queue);
  if (!queue) return ENOMEM;
  *queue = (struct queue){
      .gpu = args->gpu_id - FIRST_GPU_ID,
      .ring = (char *)args->ring_base_address,
      .ring_bytes = args->ring_size,
      .read_index = (_Atomic uint64_t *)args->read_pointer_address,
      .write_index = (_Atomic uint64_t *)args->write_pointer_address,
      .step = args->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL ? compute_step : sdma_step,
  };
  pthread_mutex_lock(&lock);
  while (queue->id < DOORBELLS && queues[queue->id]) queue->id++;
  args->queue_id = queue->id;
  args->doorbell_offset = memory_doorbells(queue->gpu) + queue->id * sizeof *queue->doorbell;
  queue->doorbell = memory_at_offset(args->doorbell_offset);
  *queue->doorbell = UINT64_MAX;
  int error = queue->id < DOORBELLS ? start(queue) : ENOMEM;
  if (!error) queues[queue->id] = queue;
  pthread_mutex_unlock(&lock);
  if (error) free(queue);
  return error;
}

// Like the driver, this ends a kernel that is still running.
int queue_destroy(uint32_t id) {
  if (id >= DOORBELLS) return EINVAL;
  pthread_mutex_lock(&lock);
  struct queue *queue = queues[id];
  queues[id] = NULL;
  pthread_mutex_unlock(&lock);
  if (!queue) return EINVAL;
  queue->destroyed = true;
  sem_post(&queue->wake);
  pthread_join(queue->thread, NULL);
  free(queue);
  return 0;
}

int queue_set_cu_mask(const struct kfd_ioctl_set_cu_mask_args *args) {
  uint32_t words = args->num_cu_mask / 32;
  if (args->queue_id >= DOORBELLS || words == 0 || words > CU_MASK_WORDS || args->num_cu_mask % 32) return EINVAL;
  const uint32_t *mask = (const uint32_t *)args->cu_mask_ptr;
  pthread_mutex_lock(&lock);
  struct queue *queue = queues[args->queue_id];
  for (uint32_t i = 0; queue && i < words; i++) sprintf(queue->cu_mask + 8 * i, "%08x", mask[words - 1 - i]);
  pthread_mutex_unlock(&lock);
  return queue ? 0 : EINVAL;
}
