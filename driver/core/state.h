/* What all modules of the core share: the configuration, the clocks, and a pointer to each module's
 * private state. Only files under driver/core and the simulator's checks include this.
 *
 *   cluster/    which executors are up, and whose fault it was when one is lost
 *   blocks/     the graph of RDDs, where their blocks are, and how lost copies are restored
 *   scheduler/  jobs, stages and tasks, and which executor runs each
 *
 * A step has two phases. First the handler of the event records what happened. Then each module's
 * `_advance` function acts on the new state. Stages and jobs are freed only in the second phase, so
 * a handler may keep pointers to them while it calls other modules. */
#ifndef DRIVER_CORE_STATE_H
#define DRIVER_CORE_STATE_H

#include "driver/core/core.h"
#include "runtime/base/array.h"
#include "runtime/base/assert.h"
#include "runtime/base/clock.h"

/* Orders things that happen in the core, also within one step. 0 comes before everything. */
typedef uint64_t sequence_number;

struct core {
    struct core_config config;
    uint64_t now;
    /* A clock that stands still while the driver is stopped or starved of processor time. Deadlines
     * use it, so that the driver's own pauses are never held against an executor. */
    uint64_t awake_time;
    uint64_t last_tick;
    sequence_number sequence;
    uint64_t steps;     /* the number of the current step, from 1 */
    uint64_t map_epoch; /* see blocks/map_list.h */
    bool stopping;

    struct outbox *outbox;
    struct accumulators *accumulators;

    struct membership *membership;
    struct announcements *announcements;
    struct failures *failures;
    struct exclusion *exclusion;
    struct slowness *slowness;
    struct draining *draining;

    struct lineage *lineage;
    struct directory *directory;
    struct claims *claims;
    struct placement *placement;
    struct repairs *repairs;
    struct moves *moves;
    struct purge *purge;
    struct retention *retention;

    struct jobs *jobs;
    struct stages *stages;
    struct queues *queues;
    struct attempts *attempts;
    struct speculation *speculation;
};

static inline sequence_number core_next_sequence(struct core *core) { return ++core->sequence; }

#endif
