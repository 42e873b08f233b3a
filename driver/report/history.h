/* What an event log says happened, as far as the log goes. The report's other parts only read it.
 * Its strings are free of control characters, and never NULL. Main thread. */
#ifndef DRIVER_REPORT_HISTORY_H
#define DRIVER_REPORT_HISTORY_H

#include "runtime/base/arena.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/base/map.h"

#include <stdio.h>

enum logged_result { LOGGED_UNFINISHED, LOGGED_SUCCEEDED, LOGGED_FAILED };

struct logged_copy {
    uint32_t executor;
    uint64_t memory, off_heap, disk;
};

/* What the AUTO level did with a block, by the reason that the log gives. */
enum auto_outcome {
    AUTO_NO_CHOICE,
    AUTO_FITS,
    AUTO_MAKES_ROOM,
    AUTO_FASTER_THAN_COMPUTING,
    AUTO_CHEAPER,
    AUTO_UNREAD,
    AUTO_DISK_FULL,
    AUTO_OUTCOME_COUNT
};

struct logged_block {
    uint32_t partition;
    ARRAY(struct logged_copy) copies;
    uint32_t times_computed;
    double compute_seconds;   /* the last time */
    enum auto_outcome choice; /* the latest */
    bool has_no_room;         /* its last copy was evicted, or there never was room for one */
    bool had_no_room_before;  /* `has_no_room`, just before the running task computed it again */
};

/* The blocks of one RDD during one epoch, or the map outputs of one shuffle. They stay as they were
 * when it ended. Jobs are counted from 1, in the order of the history's list. */
struct logged_cache {
    struct logged_rdd *rdd;
    const char *level;
    uint32_t wanted_copies;
    bool uses_disk, serialized, automatic;
    bool ended;                      /* unpersisted or released */
    bool dropped;                    /* the blocks are out of date, and go when new ones come */
    size_t last_read_job, ended_job; /* the latest job to have started at those times */
    struct map blocks;
    uint64_t memory_hits, disk_hits, peer_hits;
    double saved_seconds; /* by those hits, against computing their blocks again */
    uint64_t evictions;
    uint64_t recomputed;          /* partitions, for any reason */
    uint64_t recomputed_for_room; /* those of them that had found no room */
    double no_room_seconds;
};

struct logged_rdd {
    uint32_t id;
    const char *label, *name, *site, *function;
    const char *step;                   /* its operator */
    ARRAY(struct logged_rdd *) parents; /* only older ones, so there is no cycle */
    size_t index;                       /* in the history's list */
    uint32_t partitions;
    bool shuffle;
    bool handle;                      /* the program had it, and could persist it */
    struct logged_rdd *made_for;      /* if not, the result of the call that made it; may be NULL */
    struct logged_cache *cache;       /* the latest; NULL if it was never persisted */
    struct logged_cache *map_outputs; /* NULL unless `shuffle` */
    /* The latest job to have started when it was made, was released, and lost its parents to a
     * checkpoint. The last two are SIZE_MAX until then. */
    size_t made_job, released_job, cut_job;
    struct map computed;  /* has the partitions computed in full so far */
    uint64_t bytes;       /* of those partitions */
    double first_seconds; /* that their first computations took */
    uint64_t repeats;     /* later computations of them */
    uint64_t avoidable;   /* the repeats at level NONE */
    double avoidable_seconds;
    const struct logged_task *last_task; /* the latest task that produced it */
    double task_seconds;                 /* its time in `last_task` */
};

/* In rising order of how much a reader needs to see it. */
enum task_kind {
    TASK_KIND_CANCELLED,
    TASK_KIND_COMPUTED,
    TASK_KIND_CACHED,
    TASK_KIND_FROM_PEER,
    TASK_KIND_RECOMPUTED,
    TASK_KIND_FAILED,
    TASK_KIND_RUNNING,
    TASK_KIND_COUNT
};

struct logged_task {
    uint32_t stage, partition, executor;
    enum task_kind kind;
    double start, seconds;
    uint64_t records;           /* the most that any of its RDDs had */
    struct logged_rdd *slowest; /* the RDD whose own step took longest; may be NULL */
};

struct logged_job {
    uint32_t id;
    const char *action;
    struct logged_rdd *rdd; /* may be NULL, like a stage's */
    bool internal;
    enum logged_result result;
    double start, seconds;
    uint32_t stages, skipped_stages;
    uint64_t tasks;
};

struct logged_stage {
    uint32_t id, job;
    struct logged_rdd *rdd;
    bool shuffle;
    enum logged_result result;
    double start, seconds;
    uint32_t planned_tasks, failed_tasks;
    ARRAY(struct logged_task *) tasks; /* that succeeded */
};

/* A task that had not ended when the log last listed such tasks. */
struct running_task {
    uint64_t id;
    struct logged_task task; /* its `seconds` run to the log's last event */
    struct logged_rdd *rdd;  /* may be NULL */
};

struct logged_outage {
    double start, end; /* `end` is negative if the executor has not come back */
    const char *reason;
    uint64_t blocks;
    bool drained; /* it left on request, so it was not lost */
};

struct logged_executor {
    uint32_t id, threads;
    uint64_t memory;
    const char *host;
    ARRAY(struct logged_task *) tasks;
    ARRAY(struct logged_outage) outages;
    ARRAY(double) repairs; /* when it received a restored copy */
};

struct logged_incident {
    double time;
    const char *text;
};

/* Items in the order they appeared, and by their ids. */
#define ID_LIST(type)      \
    struct {               \
        ARRAY(type *) all; \
        struct map by_id;  \
    }

struct history {
    const char *title; /* the job's name, or else the program's */
    bool finished;
    double seconds; /* to the last event */
    double task_seconds;
    uint64_t task_count;
    uint64_t bad_lines;
    ID_LIST(struct logged_rdd) rdds;
    ID_LIST(struct logged_job) jobs;
    ID_LIST(struct logged_stage) stages;
    ID_LIST(struct logged_executor) executors; /* `all` ends up sorted by id */
    ARRAY(struct logged_cache *) caches;
    ARRAY(struct logged_cache *) automatic_caches; /* those of `caches` with a choice by AUTO */
    ARRAY(struct logged_cache *) map_outputs;
    ARRAY(struct logged_incident) incidents;
    ARRAY(struct running_task) running;
    struct arena arena;
};

/* Adds the rest of the log to a history, which starts zeroed and needs history_fini either way. A
 * last line that is cut off is left in the stream, so a later call can follow a growing log. */
bool history_read(struct history *history, FILE *log, struct error *error);
void history_fini(struct history *history);

struct cache_totals {
    uint64_t cached, short_of_copies; /* partitions */
    uint64_t memory, disk;            /* bytes of all copies */
};

struct cache_totals history_cache_totals(const struct logged_cache *cache);

#endif
