/* The totals of the program's accumulators. A block's updates are added when it is first reported
 * (blocks/digests.c), and a result task's when its job succeeds (scheduler/jobs.c), so each counts
 * once however often it is computed. Sums are exact, so the order of reports cannot change them. */
#ifndef DRIVER_CORE_ACCUMULATORS_H
#define DRIVER_CORE_ACCUMULATORS_H

#include "driver/core/state.h"

struct update_list {
    struct accumulator_update *items;
    uint32_t count;
};

struct accumulators *accumulators_new(void);
void accumulators_free(struct accumulators *accumulators);
/* A copy of the updates in a payload. The caller frees its items. */
struct update_list accumulators_parse(rdd_bytes payload);
/* `sign` is 1 to add the updates, or -1 to take them back. */
void accumulators_add(struct core *core, struct update_list updates, int sign);

#endif
