/* What the core has to tell, for the event log (docs/events.md) and the user's terminal. A note and
 * what it points to last until the core's next step. */
#ifndef DRIVER_CORE_NOTE_H
#define DRIVER_CORE_NOTE_H

#include "runtime/net/message.h"

enum note_kind {
    NOTE_EXECUTOR_UP,
    NOTE_EXECUTOR_LOST,
    NOTE_EXECUTOR_DIED,
    NOTE_EXECUTOR_RETIRED,
    NOTE_WARNING,
    NOTE_COPIES_RESTORED,
    /* The rest are made only for an event log. */
    NOTE_RDD,
    NOTE_RDD_DROPPED,
    NOTE_RDD_RELEASED,
    NOTE_JOB_START,
    NOTE_JOB_END,
    NOTE_STAGE_START,
    NOTE_STAGE_SKIPPED,
    NOTE_STAGE_END,
    NOTE_TASK_END,
    NOTE_BLOCK,
    NOTE_SHORTFALL,
    NOTE_REPAIR,
    NOTE_MISMATCH
};

struct note {
    enum note_kind kind;
    struct peer peer;
    struct block_id block; /* or just its node */
    uint32_t count;        /* of partitions, tasks or copies */
    uint64_t job;
    uint64_t stage;
    uint64_t task;
    uint64_t nanoseconds;
    bool ok;
    const char *text; /* a reason, an error, an action or a block's change */
    union {
        const struct hello *hello;
        const struct node *node;
        bool internal;
        uint32_t wanted;
        uint32_t source;
        rdd_copy copy;
        struct {
            uint32_t blocks;
            uint32_t map_outputs;
        } held;
        struct {
            const char *outcome;
            uint32_t number;
            uint32_t metric_count;
            const struct node_metrics *metrics;
            uint64_t queued;
        } attempt;
    };
};

#endif
