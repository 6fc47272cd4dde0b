#ifndef GPUSPIN_PROCESS_H
#define GPUSPIN_PROCESS_H

void gs_process_repair_handlers(void);
void gs_process_catch_aborts(const char *message, int code);
// gs_process_try_threads returns how many of count threads could run at once.
int gs_process_try_threads(int count);
void gs_process_exit(int code);

#endif
