/* A coroutine: a second stack on the same thread, which is entered and left explicitly. Only
 * cursor.c uses it. */
#ifndef EXECUTOR_TASK_FIBER_H
#define EXECUTOR_TASK_FIBER_H

#include "runtime/base/alloc.h"

#include <stdbool.h>

/* User functions get 8 MiB, and the library's own frames the rest. */
#define TASK_STACK_BYTES (10 * MIB)

/* Each fiber takes two of the 65,530 mappings that Linux allows a process by default. */
enum { MAX_FIBERS = 24000 };

/* NULL if the process already has MAX_FIBERS. */
struct fiber *fiber_new(void (*body)(void *owner), void *owner);
/* Runs the fiber until it yields (true) or its body returns (false). */
bool fiber_resume(struct fiber *fiber);
/* Suspends the fiber. Call it from inside the fiber. */
void fiber_yield(struct fiber *fiber);
/* The body must have returned, or never have started. */
void fiber_free(struct fiber *fiber);

#endif
