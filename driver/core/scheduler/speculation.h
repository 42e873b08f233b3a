/* Speculative execution: a straggling task is also started on another executor, and the first of
 * the two attempts to succeed counts. A task that acts on the world is never duplicated.
 *
 * A duplicate takes only a thread that is idle. A task gets one if its executor is slow
 * (cluster/slowness.h), or if it has run several times as long as its stage's others. In that
 * second case its partition may simply be large, and then the duplicate cannot win. So such a
 * duplicate is cancelled once it has run twice as long as a typical task, and is started only if
 * losing that time too would keep the total loss within a fiftieth of all tasks' time. Each
 * further one for that task gets twice as long as the last. */
#ifndef DRIVER_CORE_SCHEDULER_SPECULATION_H
#define DRIVER_CORE_SCHEDULER_SPECULATION_H

#include "driver/core/scheduler/attempts.h"

struct speculation *speculation_new(void);
void speculation_free(struct speculation *speculation);

/* Call this before an attempt's success is recorded. Cancels its task's other attempt, if any. */
void speculation_attempt_succeeded(struct core *core, struct attempt *attempt,
                                   uint64_t nanoseconds);
void speculation_tick(struct core *core);
/* Gives idle threads the duplicates of tasks on slow executors. */
void speculation_advance(struct core *core);

#endif
