/* Attributing a crash to a task. Each task thread records what it runs in its crash context. If the
 * thread takes a fatal signal or calls exit, that context reaches the driver in MSG_DIED. */
#ifndef RUNTIME_LAUNCH_CRASH_H
#define RUNTIME_LAUNCH_CRASH_H

#include <stdatomic.h>
#include <stdint.h>

struct crash_context {
    uint64_t task; /* 0 between tasks */
    uint32_t node;
    uint32_t record_node; /* whose function was given `record`, or 0 */
    char record[248];     /* as text */
};

extern _Thread_local volatile struct crash_context crash_context;

/* Gives the calling thread an alternate signal stack, so that a stack overflow is caught too. */
void crash_thread_init(void);
void crash_thread_fini(void);

/* How an executor ended, in memory that outlives it. A zeroed one names no task. */
struct crash_report {
    atomic_int signal; /* the fatal one, or CRASH_BY_EXIT */
    int exit_status;
    uintptr_t address; /* that a bad memory access touched, or 0 */
    struct crash_context context;
};

enum { CRASH_BY_EXIT = -1 };

/* From now on a crash fills in `report`, and calls `on_crash`, perhaps in a signal handler. */
void crash_watch(struct crash_report *report, void (*on_crash)(void));
/* For a fork of a watched process. If it crashes on unmapped memory, `*address` says where. */
void crash_watch_fork(volatile uintptr_t *address);
/* Lets the library itself call exit. */
void crash_unwatch(void);

#endif
