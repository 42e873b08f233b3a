/* A whole cluster in one thread and in virtual time: the real driver core, with models of the
 * network, the executors, their supervisors and a user's program. All random_state comes from one
 * seed.
 */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include "driver/core/core.h"
#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/base/random.h"

enum {
    MOST_EXECUTORS = 6,
    MOST_NODES = 40,
    MOST_PARTITIONS = 8,
    MOST_NONDETERMINISTIC = 2, /* nodes that give other records on each run */
    MOST_CALLERS = 3
};

#define HEARTBEAT_TIMEOUT (400 * MILLISECOND)
#define MICROSECOND ((uint64_t)1000)

/* Stands for a partition's records. */
struct value {
    uint64_t hash; /* of all that is deterministic about them */
    /* Which run of each nondeterministic partition they add_map from, or 0. */
    uint16_t runs[MOST_NONDETERMINISTIC][MOST_PARTITIONS];
    uint64_t mixed; /* they add_map from two runs of one */
};

/* What a node's function does to the task that runs it for partition 0. */
enum defect {
    DEFECT_NONE,
    DEFECT_FAILS_AT_FIRST,
    DEFECT_CRASHES_AT_FIRST,
    DEFECT_FAILS,
    DEFECT_CRASHES,
    DEFECT_GETS_KILLED, /* with no record, as by the out-of-memory killer */
    DEFECT_HANGS
};

struct plan_entry {
    const struct node *node;   /* its latest definition */
    uint32_t nondeterministic; /* from 1; 0 if it is deterministic */
    enum defect defect;
    uint64_t generation;                    /* of a source; rises with each refresh */
    uint32_t resets;                        /* times its blocks were unpersisted or refreshed */
    uint32_t computations[MOST_PARTITIONS]; /* of each persisted block */
    bool released;
};

struct held_block {
    bool present;
    bool corrupt;
    uint32_t drops; /* a write that began before one is not kept */
    struct value value;
};

enum phase { PHASE_FRESH, PHASE_LOCATED, PHASE_COMPUTING, PHASE_COMPUTED, PHASE_DONE };

struct model_step {
    enum phase phase;
    bool fetched_node;
    bool was_missing; /* no task had computed the block when this one asked for it */
    rdd_level level;
    uint32_t epoch;
    uint32_t drops;
    struct value value;
};

struct model_task {
    struct task_head head;
    uint64_t started_at; /* 0 while it waits for a thread */
    bool cancelled;
    bool hung;
    struct task_end end;
    enum reply_status status; /* the driver's latest reply */
    struct block_location location;
    struct peer peers[RDD_MAX_COPIES];
    uint32_t peer_count;
    struct model_step steps[MOST_NODES][MOST_PARTITIONS];
};

/* An executor's process. */
struct process {
    bool alive;
    bool welcomed;
    uint64_t frozen_until;
    bool was_silenced; /* by a fault, so the driver may give it up */
    struct {
        bool defined;
        rdd_level level;
        uint32_t epoch;
        uint64_t generation;
    } nodes[MOST_NODES];
    struct held_block blocks[MOST_NODES][MOST_PARTITIONS];
    uint32_t epochs[MOST_NODES]; /* of the blocks; a replica may bring one before the driver does */
    uint32_t known[MOST_EXECUTORS + 1];    /* each peer's latest incarnation */
    uint32_t given_up[MOST_EXECUTORS + 1]; /* each peer's latest incarnation that is down */
    ARRAY(struct model_task *) tasks;
};

/* What outlives an executor's process: its id, its host, its links and its supervisor. */
struct machine {
    struct peer peer;
    uint32_t host;
    uint32_t threads;
    bool supervisor_alive;
    bool cut_off; /* nothing passes, and nobody is told */
    bool full;    /* it has no room for cached blocks */
    bool bad_disk;
    bool is_too_small; /* it joined with less memory than the job needs */
    bool was_asked_to_drain;
    uint64_t crawls_until; /* till then each step of its tasks takes far longer */
    bool stalls_next_step;
    bool cannot_reach[MOST_EXECUTORS + 1];
    uint64_t inbound_at, outbound_at, supervisor_at; /* when each link's last message arrives */
    uint32_t dropped;                                /* the latest incarnation the driver dropped */
    uint32_t severed; /* the latest incarnation whose messages in flight were lost */
    struct process process;
};

enum timed_event_kind {
    /* At the driver */
    DRIVER_RECEIVES,
    DRIVER_SEES_CLOSE,
    DRIVER_TICKS,
    PROGRAM_ACTS,
    /* At an executor */
    EXECUTOR_RECEIVES,
    EXECUTOR_SENDS_HEARTBEAT,
    TASK_RESUMES,
    REPAIR_FINISHES,
    /* Elsewhere */
    SUPERVISOR_RECEIVES,
    EXECUTOR_STARTS,
    FAULT_OCCURS
};

struct timed_event {
    uint64_t time;
    uint64_t order;
    enum timed_event_kind kind;
    struct peer peer;
    uint64_t task;
    struct message *message;
};

struct caller {
    bool busy;
    bool cancelled;
    struct submission submission;
    struct buffer results[MOST_PARTITIONS];
    struct error error;
};

/* Hard cases. The tests count them, to show that the random worlds reach each one. */
enum coverage_point {
    SAW_SUCCESS,
    SAW_LOSS,
    SAW_SILENCE,
    SAW_STALE_MESSAGE,
    SAW_SHARED_BLOCK, /* a task read a block that another was computing when it asked */
    SAW_REPAIR,
    SAW_MISSING_INPUT,
    SAW_EXCLUSION,
    SAW_MISMATCH,
    SAW_MISMATCH_REPORTED,
    SAW_CRASH_ATTRIBUTED,
    SAW_CULPRIT_FOUND,
    SAW_STUCK_TASK_ENDED,
    SAW_NO_EXECUTOR,
    SAW_JOIN,
    SAW_REFUSAL,
    SAW_DRAIN,
    SAW_SLOW_EXECUTOR,
    SAW_DUPLICATE,
    SAW_NODE_FETCHED,
    COVERAGE_POINTS
};

struct world {
    uint64_t seed;
    uint64_t random_state;
    bool verbose;
    uint64_t now;
    uint64_t paused_until; /* the driver */
    uint64_t trace;        /* a hash of every command */
    uint64_t coverage[COVERAGE_POINTS];
    struct error violation;

    ARRAY(struct timed_event) schedule; /* a heap, earliest first */
    uint64_t last_order;
    uint64_t latency;
    bool delivers_stale; /* the transport delivers what a dropped peer had already sent */

    struct core *core;
    struct core_config config;
    struct machine machines[MOST_EXECUTORS + 1];
    uint32_t machine_count; /* with those that have joined */

    struct plan_entry plan[MOST_NODES];
    uint32_t node_count; /* the last id */
    uint32_t rdd_count;  /* the nodes after these are actions' own */
    uint16_t last_run;
    struct caller callers[MOST_CALLERS];
    uint32_t actions_left;
    uint32_t interventions;  /* changes of level, refreshes and cancellations so far */
    ARRAY(uint64_t) crashes; /* the stage and partition of each */
    bool replanned;          /* by an intervention, or by a failed job */
    struct value seen;       /* the runs that have reached the user */

    uint32_t faults_left;
    uint32_t fault_kinds;          /* a bit for each that this world has */
    uint32_t kills;                /* of executors, by any cause */
    bool has_faults_besides_kills; /* joins and drains are not faults */
    bool drain_lost_blocks;        /* since no executor was left to take them */
    bool has_moved_map_output;
    bool has_stalled_task;
    bool has_slow_reducers;
    bool disturbed;          /* by any fault */
    bool copies_were_denied; /* by an eviction, a full executor or a broken link */
};

/* Declares `each`. */
#define machines_each(each, world)                     \
    for (struct machine *each = (world)->machines + 1; \
         (each) <= (world)->machines + (world)->machine_count; (each)++)

static inline uint32_t below(struct world *world, uint64_t bound) {
    return (uint32_t)random_below(&world->random_state, bound);
}

static inline bool one_in(struct world *world, uint32_t odds) { return below(world, odds) == 0; }

/* A random duration: mostly below `usual`, and now and then far above it. */
static inline uint64_t some_time(struct world *world, uint64_t usual) {
    return 1 + random_below(&world->random_state, one_in(world, 16) ? 20 * usual : usual);
}

/* Records the first broken rule, which ends the run. */
#define REQUIRE(world, condition, ...)                \
    ((condition) || error_is_set(&(world)->violation) \
         ? (void)0                                    \
         : error_set(&(world)->violation, __VA_ARGS__))

/* ---- world.c ---- */

struct outcome {
    uint64_t trace;
    uint64_t coverage[COVERAGE_POINTS];
    struct error violation; /* empty if every rule held */
};

struct outcome world_run(uint64_t seed, bool verbose);
void world_schedule(struct world *world, uint64_t delay, struct timed_event timed);
void world_step(struct world *world, struct event event);
/* From an executor or a supervisor. A NULL message closes the link. */
void world_tell_driver(struct world *world, struct peer from, const struct message *message);
void world_say(const struct world *world, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* ---- machines.c ---- */

/* Adds a machine, and starts its executor. */
void machine_add(struct world *world, uint32_t host, bool is_too_small);
void machine_start(struct world *world, struct machine *machine);
/* Ends its executor. `task` crashed it, or is 0. */
void machine_kill(struct world *world, struct machine *machine, uint64_t task);
void machine_receive(struct world *world, struct machine *machine, const struct message *message);
void machine_supervise(struct world *world, struct machine *machine, const struct message *message);
void machine_repair(struct world *world, struct machine *machine, struct repair repair);
/* The peer's machine, if that incarnation would answer `from` now. */
struct machine *machine_reach(struct world *world, const struct machine *from, struct peer peer);
uint64_t value_digest(const struct value *value);
/* Reports the block as it is now. `value` is for events that carry a digest. */
void machine_report(struct world *world, struct machine *machine, struct block_report report,
                    const struct value *value);
/* Its copy, unless that is missing or turns out corrupt. */
const struct value *machine_read(struct world *world, struct machine *machine,
                                 struct block_id block);
bool machine_take_copy(struct world *world, struct machine *machine, struct block_id block,
                       uint32_t epoch, const struct value *value);
void machine_clear(struct machine *machine);

/* ---- tasks.c ---- */

void tasks_start_waiting(struct world *world, struct machine *machine);
void tasks_resume(struct world *world, struct machine *machine, uint64_t id);
struct model_task *tasks_find(const struct machine *machine, uint64_t id);
struct value value_begin(struct block_id block, uint64_t generation);
void value_add(struct value *value, const struct value *input);

static inline uint32_t block_accumulator(struct block_id block) {
    return block.node * MOST_PARTITIONS + block.partition;
}

/* Counts result tasks, in the job whose action added this node. */
static inline uint32_t result_accumulator(uint32_t node) {
    return MOST_NODES * MOST_PARTITIONS + node;
}

/* ---- program.c ---- */

void program_begin(struct world *world);
void program_act(struct world *world);
void program_job_ended(struct world *world, struct submission *submission);
bool program_is_done(const struct world *world);
void program_cancel(struct world *world);
void program_release_all(struct world *world);
/* Whether `ancestor` is the node or in its lineage. */
bool program_derives(const struct world *world, uint32_t node, uint32_t ancestor);

/* ---- faults.c ---- */

void faults_begin(struct world *world);
void faults_inject(struct world *world);

/* ---- rules.c ---- */

void rules_check_step(struct world *world);
void rules_check_log_event(struct world *world, const struct log_event *logged);
void rules_check_crash(struct world *world, uint64_t task);
/* A task has computed a persisted block, and is about to report it. */
void rules_check_computation(struct world *world, struct block_id block, uint64_t task);
void rules_check_job(struct world *world, const struct caller *caller);
/* Once nothing is under way any more. */
void rules_check_rest(struct world *world);
void rules_check_nothing_left(struct world *world);

#endif
