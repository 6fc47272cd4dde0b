#include "child.h"

#include <fcntl.h>
#include <spawn.h>

int gs_spawn(int *pid, char *const argv[], char *const env[], const char *log) {
  posix_spawn_file_actions_t files;
  posix_spawnattr_t attributes;
  int error = posix_spawn_file_actions_init(&files);
  if (error) return error;
  if (!(error = posix_spawnattr_init(&attributes))) {
    error = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    if (!error) error = posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
    if (!error) error = posix_spawn_file_actions_addopen(&files, 1, "/dev/null", O_WRONLY, 0);
    if (!error) error = posix_spawn_file_actions_addopen(&files, 2, log, O_WRONLY | O_CREAT, 0666);
    if (!error) error = posix_spawn(pid, argv[0], &files, &attributes, argv, env);
    posix_spawnattr_destroy(&attributes);
  }
  posix_spawn_file_actions_destroy(&files);
  return error;
}
