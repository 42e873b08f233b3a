/* What the core has to tell the event log (docs/events.md) and the user's terminal. A log event and
 * what it points to last until the core's next step. */
#ifndef DRIVER_CORE_LOG_EVENT_H
#define DRIVER_CORE_LOG_EVENT_H

#include "runtime/net/message.h"

enum log_event_kind {
    LOG_EXECUTOR_UP,
    LOG_EXECUTOR_LOST,
    LOG_EXECUTOR_DIED,
    LOG_EXECUTOR_RETIRED,
    LOG_EXECUTOR_SLOW,
    LOG_EXECUTOR_RECOVERED,
    LOG_USER_WARNING,
    LOG_COPIES_RESTORED,
    /* The rest are made only if there is an event log. */
    LOG_RDD,
    LOG_RDD_DROPPED,
    LOG_RDD_RELEASED,
    LOG_JOB_START,
    LOG_JOB_END,
    LOG_STAGE_START,
    LOG_STAGE_SKIPPED,
    LOG_STAGE_END,
    LOG_TASK_END,
    LOG_RUNNING,
    LOG_BLOCK,
    LOG_AUTO_CHOICE,
    LOG_SHORTFALL,
    LOG_REPAIR,
    LOG_MISMATCH
};

/* What an executor held when it was lost. */
struct holdings {
    uint32_t blocks;
    uint32_t map_outputs;
};

struct running_attempt {
    uint64_t task;
    uint64_t stage;
    struct block_id block;
    uint32_t executor;
    uint64_t nanoseconds;
};

/* engine/event_log.c shows which fields each kind uses. */
struct log_event {
    enum log_event_kind kind;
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
        const struct block_report *report;
        struct holdings held;
        struct {
            const struct running_attempt *longest;
            uint32_t listed;
        } running;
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
