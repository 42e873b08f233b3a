/* Blame for a crash. A task thread keeps a note of what it runs; if the thread takes a fatal signal
 * or calls exit, the note reaches the driver in MSG_DIED. */
#ifndef LAUNCH_CRASH_H
#define LAUNCH_CRASH_H

#include <stdint.h>

struct crash_note {
    uint64_t task; /* 0 between tasks */
    uint32_t node;
};

extern _Thread_local volatile struct crash_note crash_note;

/* Gives the calling thread an alternate signal stack, so that a stack overflow is caught too. */
void crash_thread_init(void);
void crash_thread_fini(void);

#endif
