/* The core's state, shared by its parts (parts.h) and seen by nothing else. */
#ifndef DRIVER_CORE_STATE_H
#define DRIVER_CORE_STATE_H

#include "driver/core/core.h"
#include "runtime/base/arena.h"
#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/base/map.h"

#include <sys/queue.h>

/* Every retry is bounded by one of these. */
enum {
    MAX_FAILURES = 4,    /* of a task, by its own fault */
    MAX_DEATHS = 10,     /* of the executors running a task, with no culprit */
    MAX_STRIKES = 16,    /* deaths of an executor with no culprit, before it is retired */
    MAX_SETBACKS = 40,   /* of a task, whose input was lost or replaced */
    MAX_MISMATCHES = 16, /* of a job, each of which undoes some of its work */
};

/* A position in the order of events; see core_moment. 0 is before everything. */
typedef uint64_t moment;

/* ---- Lineage and blocks ---- */

struct copy {
    rdd_copy at;
    moment since;
};

/* A persisted partition or a map output. Its version is the digest and updates of the records that
 * were first reported, and outlives the copies. */
struct block_entry {
    struct copy *copies;
    uint32_t copy_count;
    uint32_t update_count;
    struct accumulator_update *updates;
    uint64_t digest;
    moment born; /* 0 if it has no version */
    uint32_t times_computed;
    uint32_t attempts; /* at a map output, over all its stages */
    rdd_access last_access;
    uint32_t last_executor;
    bool purging;     /* reports about it are ignored */
    bool unannounced; /* a replica was reported, and its sender has yet to report */
    bool repairing;   /* it has a struct mend */
};

/* What the driver knows of one node. */
struct dataset {
    const struct node *node;
    ARRAY(struct dataset *) children;
    struct block_entry *blocks; /* NULL unless it is persisted or a shuffle */
    uint32_t stored;            /* blocks with a copy */
    uint32_t replicated;        /* blocks with every copy they should have */
    struct peer *map_holders;   /* the answer to MSG_LOCATE_MAPS, while it holds */
    struct stage *stage;        /* that is making its map outputs */
    moment delivered;           /* when its records last reached the user */
    moment forgiven;            /* when the user was last told that they change */
    moment visited;             /* by the walk that began then */
    uint64_t last_job;          /* that ran or skipped its stage */
    bool *affected;             /* per partition, while a change is traced */
    uint32_t *counted_epochs;   /* per partition, the last in which its updates were added */
    bool warned;                /* of a shortfall */
    bool purging;
};

typedef ARRAY(struct dataset *) dataset_list;

/* A block that should get another copy. */
struct mend {
    struct block_id block;
    uint32_t epoch;  /* of its node; it lapses when that changes */
    uint32_t cursor; /* where the search for a target begins */
    uint32_t refusals;
    uint32_t tries; /* bounded too, since a target may evict each copy at once */
    struct peer source;
    struct peer target;
    uint64_t started;
};

/* A block whose replicas were announced by their sender, and maybe not yet by their holders. */
struct promise {
    struct block_id block;
    uint32_t copies;
    uint64_t barrier; /* after which no report can still be on its way, or 0 */
};

/* ---- Jobs, stages and tasks ---- */

enum slot_state {
    SLOT_WAITING, /* for its stage to be ready */
    SLOT_QUEUED,
    SLOT_RUNNING,
    SLOT_HELD, /* until an inquest or a complaint is settled */
    SLOT_DONE
};

/* One partition of a stage: a task, through all its attempts. */
struct slot {
    struct stage *stage;
    TAILQ_ENTRY(slot) link;
    struct slot_queue *queue; /* while queued */
    struct attempt *attempt;  /* while running */
    enum slot_state state;
    uint32_t avoid; /* the executor of its last bad attempt */
    uint32_t attempts;
    uint8_t failures;
    uint8_t deaths;
    uint8_t setbacks;
    uint8_t inquests; /* open ones, each of which may turn out a failure */
};

struct slot_queue {
    TAILQ_HEAD(slot_list, slot) slots;
    size_t count;
};

/* Names a slot whose stage may end meanwhile. */
struct slot_name {
    uint64_t stage;
    uint32_t partition;
};

typedef ARRAY(struct stage *) stage_list;

/* The tasks that make a job's result, or a shuffle's missing map outputs. */
struct stage {
    uint64_t id;
    TAILQ_ENTRY(stage) link;
    struct dataset *dataset;
    struct job *job; /* NULL for a shuffle, which serves its waiters */
    uint64_t first_job;
    uint64_t job_started;
    char *action;
    uint32_t first_partition;
    uint32_t slot_count;
    struct slot *slots;
    uint32_t remaining; /* slots not done */
    uint32_t running;
    uint32_t succeeded;
    stage_list blockers;
    stage_list waiters;
    ARRAY(uint32_t) effects; /* nodes its tasks run that act on the world */
    ARRAY(uint32_t) shunned; /* executors whose disks failed its tasks */
    uint32_t spread;         /* turns taken in the ring of executors */
    uint64_t started;
    uint64_t task_time; /* of all that succeeded */
    char *failure;
    bool forgives; /* its failure tells the user that records changed */
    bool reads_cache;
    bool fills_cache;
    bool needs_review; /* of which shuffles it must wait for */
    bool ready;
    bool has_started;
    bool touched;
};

struct update_list {
    struct accumulator_update *items;
    uint32_t count;
};

struct job {
    uint64_t id;
    struct submission *submission;
    struct stage *stage;
    struct update_list *updates; /* per slot */
    uint64_t result_bytes;
    uint32_t mismatches;
    uint64_t barrier; /* that will confirm the replicas made for it, or 0 */
};

/* A task that was sent to an executor and has not ended. */
struct attempt {
    struct task_head head;
    TAILQ_ENTRY(attempt) link;
    struct member *member;
    struct slot *slot; /* NULL once it is abandoned */
    uint64_t stage;
    uint64_t job;
    uint64_t sent;
    moment launched;
    uint64_t abandoned_at; /* watched time */
    struct buffer rows;
};

/* ---- Executors ---- */

enum member_state {
    MEMBER_EXPECTED, /* starting or restarting */
    MEMBER_UP,
    MEMBER_ABSENT, /* overdue, though still welcome */
    MEMBER_GONE
};

struct member {
    struct peer peer; /* its latest incarnation */
    enum member_state state;
    struct hello hello;
    uint32_t host; /* from 1; equal for equal host names */
    bool supervised;
    char *exit_reason; /* why it was last lost */
    uint64_t deadline; /* in watched time: to be heard from, or to arrive */
    uint64_t up_since;
    uint64_t synced; /* the latest barrier it has answered */
    uint32_t strikes;
    bool has_worked; /* this incarnation has finished a task */

    struct slot_queue queue;        /* tasks that should run here */
    TAILQ_HEAD(, attempt) attempts; /* in the order sent */
    uint32_t running;
    TAILQ_ENTRY(member) idle_link;
    bool idle;
    bool touched;
    uint32_t replica_cursor;

    moment complained;   /* when it first failed to reach a live peer */
    uint32_t complaints; /* by it or about it */
    bool benched;        /* it gets no work, because it and a peer cannot reach each other */
};

/* A task that was on an executor when it was lost. */
struct casualty {
    uint64_t task;
    struct slot_name slot;
    bool had_started;
};

/* A loss whose cause the supervisor has yet to tell. */
struct inquest {
    struct peer peer;
    uint64_t deadline;
    ARRAY(struct casualty) casualties;
};

/* A task could not reach `holder`, which has been asked whether it lives. */
struct complaint {
    struct slot_name slot;
    moment launched;
    struct peer reporter;
    struct peer holder;
    uint64_t barrier;
};

/* ---- The whole ---- */

/* A message for every executor that can wait for company. */
struct notice {
    struct message message;
    struct buffer payload;
};

struct core {
    struct core_config config;
    uint64_t now;
    uint64_t watched; /* time, less the driver's own pauses */
    uint64_t last_tick;
    moment moment;
    bool started;
    bool stopping;
    struct capacity capacity;

    struct {
        ARRAY(struct command) commands;
        ARRAY(struct notice) notices;
        ARRAY(struct buffer) spent; /* payloads of this step's commands */
        struct arena arena;         /* the same, for small ones */
        uint64_t barrier;           /* the latest */
    } out;

    struct member *members;         /* by executor; entry 0 is unused */
    ARRAY(struct member *) workers; /* up and not benched, by executor */
    ARRAY(struct member *) ring;    /* each worker once per thread, interleaved */
    uint32_t host_count;            /* of workers and of executors that are expected */
    uint64_t unsettled_until;       /* watched time; till then a loss explains a missing copy */
    ARRAY(struct inquest) inquests;
    ARRAY(struct complaint) complaints;
    uint64_t last_complaint; /* watched time, or 0 */

    struct map datasets;
    dataset_list walk; /* the stack of whichever walk is under way */
    ARRAY(struct block_id) block_walk;
    struct map accumulators;

    ARRAY(struct job *) jobs;
    TAILQ_HEAD(, stage) stages;
    struct map stages_by_id;
    ARRAY(uint64_t) touched_stages;
    ARRAY(struct promise) promises;
    uint64_t last_job;
    uint64_t last_stage;

    struct map attempts;
    uint64_t last_task;
    size_t abandoned; /* attempts */

    struct {
        struct slot_queue anywhere;
        size_t pinned;             /* slots in members' queues */
        TAILQ_HEAD(, member) idle; /* workers with a free thread */
        ARRAY(struct member *) touched;
        uint64_t balanced_at; /* watched time when no thread last idled beside a queue */
        bool stealing;
        uint32_t victim;
    } scheduler;

    struct {
        ARRAY(struct mend) due;
        ARRAY(struct mend) active;
        ARRAY(struct mend) parked; /* until the executors change */
        size_t parked_after_pruning;
        uint64_t due_since; /* watched time */
        uint64_t busy_at;   /* watched time when a job last ran */
        bool awaited;
        uint64_t barrier; /* sent for the latest caller who waits */
        uint32_t cursor;
        uint32_t restored;
    } repair;

    struct {
        ARRAY(uint32_t) nodes; /* while there are any, no task or repair starts */
        uint64_t barrier;      /* that follows the drops, or 0 if they are yet to be sent */
    } purge;
};

static inline moment core_moment(struct core *core) { return ++core->moment; }

/* Declares `each`. */
#define members_each(each, core)                    \
    for (struct member *each = (core)->members + 1; \
         (each) <= (core)->members + (core)->config.executor_count; (each)++)

static inline bool member_works(const struct member *member) {
    return member->state == MEMBER_UP && !member->benched;
}

static inline bool dataset_is_shuffle(const struct dataset *dataset) {
    return dataset->node->op == OP_SHUFFLE_WRITE;
}

static inline bool dataset_is_whole(const struct dataset *dataset) {
    return dataset->blocks && dataset->stored == dataset->node->partitions;
}

static inline uint32_t dataset_wanted_copies(const struct dataset *dataset) {
    return dataset_is_shuffle(dataset) ? 1 : rdd_level_copies(dataset->node->level);
}

static inline uint32_t slot_index(const struct slot *slot) {
    return (uint32_t)(slot - slot->stage->slots);
}

static inline uint32_t slot_partition(const struct slot *slot) {
    return slot->stage->first_partition + slot_index(slot);
}

static inline struct slot_name slot_name(const struct slot *slot) {
    return (struct slot_name){slot->stage->id, slot_partition(slot)};
}

#endif
