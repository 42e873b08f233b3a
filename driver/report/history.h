/* What an event log says happened, as far as the log goes. The report's other parts only read it.
 * Its strings are free of control characters, and never NULL. Main thread. */
#ifndef DRIVER_REPORT_HISTORY_H
#define DRIVER_REPORT_HISTORY_H

#include "runtime/base/arena.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/map.h"

#include <stdio.h>

enum past_result { PAST_UNFINISHED, PAST_SUCCEEDED, PAST_FAILED };

struct past_copy {
    uint32_t executor;
    uint64_t memory, off_heap, disk;
};

struct past_block {
    uint32_t partition;
    ARRAY(struct past_copy) copies;
    uint32_t times_computed;
    bool crowded_out;         /* its last copy was evicted, or there never was room for one */
    bool recomputed_for_room; /* it was crowded out when the running task computed it again */
};

/* One stretch of an RDD's life at one level. Its blocks stay as they were when the stretch ended.
 */
struct past_cache {
    struct past_rdd *rdd;
    const char *level;
    uint32_t wanted_copies;
    bool uses_disk, serialized;
    bool ended;   /* unpersisted or released */
    bool dropped; /* the blocks are out of date, and go when new ones come */
    struct map blocks;
    uint64_t memory_hits, disk_hits, peer_hits;
    uint64_t evictions;
    uint64_t recomputed;  /* partitions, for any reason */
    uint64_t crowded_out; /* those of them that had found no room */
    double crowded_out_seconds;
};

struct past_rdd {
    uint32_t id;
    const char *label, *name, *site, *function;
    ARRAY(struct past_rdd *) parents; /* only older ones, so there is no cycle */
    size_t index;                     /* in the history's list */
    uint32_t partitions;
    bool shuffle;
    bool handle;               /* the program had it, and could persist it */
    struct past_rdd *made_for; /* if not, the result of the call that made it; may be NULL */
    struct past_cache *cache;  /* the latest; NULL if it was never persisted */
    struct map computed;       /* has the partitions computed in full so far */
    uint64_t bytes;            /* of those partitions */
    uint64_t repeats;          /* later computations of them */
    uint64_t avoidable;        /* the repeats at level NONE */
    double avoidable_seconds;
    const struct past_task *last_task; /* that had it, and for how long */
    double task_seconds;
};

/* In rising order of how much a reader needs to see it. */
enum task_kind {
    TASK_KIND_CANCELLED,
    TASK_KIND_COMPUTED,
    TASK_KIND_CACHED,
    TASK_KIND_FROM_PEER,
    TASK_KIND_RECOMPUTED,
    TASK_KIND_FAILED,
    TASK_KIND_COUNT
};

struct past_task {
    uint32_t stage, partition, executor;
    enum task_kind kind;
    double start, seconds;
    uint64_t records;         /* the most that any of its RDDs had */
    struct past_rdd *slowest; /* the RDD whose own step took longest; may be NULL */
};

struct past_job {
    uint32_t id;
    const char *action;
    struct past_rdd *rdd; /* may be NULL, like a stage's */
    bool internal;
    enum past_result result;
    double start, seconds;
    uint32_t stages, skipped_stages;
    uint64_t tasks;
};

struct past_stage {
    uint32_t id, job;
    struct past_rdd *rdd;
    bool shuffle;
    enum past_result result;
    double start, seconds;
    uint32_t planned_tasks, failed_tasks;
    ARRAY(struct past_task *) tasks; /* that succeeded */
};

struct past_outage {
    double start, end; /* `end` is negative if the executor has not come back */
    const char *reason;
    uint64_t blocks;
};

struct past_executor {
    uint32_t id, threads;
    uint64_t memory;
    const char *host;
    ARRAY(struct past_task *) tasks;
    ARRAY(struct past_outage) outages;
    ARRAY(double) repairs; /* when it received a restored copy */
};

struct past_incident {
    double time;
    const char *text;
};

/* Items in the order they appeared, and by their ids. */
#define ROSTER(type)       \
    struct {               \
        ARRAY(type *) all; \
        struct map by_id;  \
    }

struct history {
    const char *program;
    bool finished;
    double seconds; /* to the last event */
    double task_seconds;
    uint64_t task_count;
    uint64_t bad_lines;
    ROSTER(struct past_rdd) rdds;
    ROSTER(struct past_job) jobs;
    ROSTER(struct past_stage) stages;
    ROSTER(struct past_executor) executors; /* `all` ends up sorted by id */
    ARRAY(struct past_cache *) caches;
    ARRAY(struct past_incident) incidents;
    struct arena arena;
};

/* Fills a zeroed history, which needs history_fini either way. */
bool history_read(struct history *history, FILE *log, struct error *error);
void history_fini(struct history *history);

struct cache_totals {
    uint64_t cached, short_of_copies; /* partitions */
    uint64_t memory, disk;            /* bytes of all copies */
};

struct cache_totals history_cache_totals(const struct past_cache *cache);

#endif
