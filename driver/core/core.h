/* The driver's decisions, as a state machine with no I/O, clock or lock: an event goes in, and
 * commands come out. The engine (driver/engine) runs it in a real job, and the simulator
 * (tests/sim) in virtual time. Only one thread may call it at a time. state.h maps its modules. */
#ifndef DRIVER_CORE_CORE_H
#define DRIVER_CORE_CORE_H

#include "driver/core/log_event.h"

#include <rdd.h>

/* The cluster as it was at start, so that defaults do not change with faults. */
struct capacity {
    uint32_t threads;        /* of all executors */
    uint64_t memory;         /* of the smallest executor */
    uint64_t working_memory; /* for each operator of a task: what the smallest executor can give */
};

struct core_config {
    uint32_t executor_count; /* at the start; more may join */
    bool supervised;         /* each executor has a supervisor, which restarts it */
    bool survives_loss;      /* false if the transport cannot go on after losing an executor */
    bool logging;            /* there is an event log */
    bool speculates;         /* a straggling task may get a second attempt at the same time */
    bool tolerates_slowness; /* no executor is ever declared slow */
    uint64_t heartbeat_timeout;
    uint64_t max_result_size;
    struct capacity earlier; /* of the run that this one resumes, and must match; or zeros */
};

struct job_request {
    const char *action; /* "count" */
    uint32_t node;
    uint32_t first_partition;
    uint32_t partition_count;
    /* Its records stay inside the library, as a sort's samples do: accumulators ignore its result
     * tasks, and what it read has not reached the user. */
    bool internal;
    /* Accumulators ignore its result tasks, although the user will see what it read. */
    bool skips_accumulators;
    uint32_t globals;      /* the version of the program's globals that its functions see */
    uint64_t key;          /* under which RDD_RESUME keeps its results, or 0 */
    bool only_if_finished; /* it fails, instead of running, unless an earlier run finished it */
};

/* A task's result from the run that this one resumes. */
struct earlier_result {
    bool exists;
    rdd_bytes rows;
    rdd_bytes updates;
};

/* A job as its caller sees it. The caller keeps it in place until COMMAND_END_JOB. */
struct submission {
    struct job_request request;
    struct buffer *results;
    struct error *error;
    struct earlier_result *earlier_results; /* by task, or NULL. Those tasks do not run */
    struct buffer earlier_updates;          /* of blocks, to add to the accumulators at once */
    bool ended;
    bool succeeded;
};

struct task_result {
    const struct submission *submission;
    uint32_t index;
    rdd_bytes rows;
    rdd_bytes updates;
};

/* The comment on each kind names the fields of struct event that it uses. */
enum event_kind {
    EVENT_MESSAGE,  /* peer, message */
    EVENT_PROGRESS, /* peer: part of a message arrived */
    EVENT_CLOSED,   /* peer, reason */
    EVENT_TICK,     /* every core_tick_interval, from the thread that delivers messages */
    EVENT_DEFINE,   /* node, and `encoded`, which the core takes over */
    EVENT_RELEASE,  /* id */
    EVENT_SUBMIT,   /* submission */
    EVENT_CANCEL,
    EVENT_AWAIT_COPIES, /* the program waits for replicas; see core_has_heard_all */
    EVENT_STOP
};

struct event {
    enum event_kind kind;
    struct peer peer;
    uint32_t id;
    const struct message *message;
    const char *reason;
    const struct node *node;
    struct buffer encoded;
    struct submission *submission;
};

enum command_kind {
    COMMAND_SEND,      /* peer, message */
    COMMAND_DROP_PEER, /* peer */
    COMMAND_END_JOB,   /* submission, whose outcome is filled in */
    COMMAND_RESULT,    /* result: a task of a job with a key has succeeded */
    COMMAND_LOG,       /* logged */
    COMMAND_ABORT      /* reason: this launch cannot outlive a loss */
};

struct command {
    enum command_kind kind;
    struct peer peer;
    union {
        struct message message;
        struct submission *submission;
        struct task_result result;
        struct log_event logged;
        const char *reason;
    };
};

/* The caller carries them out in order. They last until the next step, and may point into the
 * event. */
struct commands {
    const struct command *items;
    size_t count;
};

struct core *core_new(const struct core_config *config);
/* No job may be running. */
void core_free(struct core *core);
struct commands core_step(struct core *core, const struct event *event, uint64_t now);

/* ---- Questions, which change nothing ---- */

uint64_t core_tick_interval(const struct core *core);
/* Whether every executor has arrived or been given up. If none arrived, `error` says why. */
bool core_has_started(const struct core *core, struct error *error);
/* After EVENT_STOP: whether the executors have sent their last output. */
bool core_has_stopped(const struct core *core);
struct capacity core_capacity(const struct core *core);
/* The highest id of an executor, which rises when one joins. */
uint32_t core_executor_count(const struct core *core);
rdd_executor core_executor(const struct core *core, uint32_t id);
/* NULL unless a node with that id is defined. */
const struct node *core_node(const struct core *core, uint32_t id);
/* As rdd_storage_status. The caller frees it. */
rdd_storage *core_storage(const struct core *core, uint32_t node);
/* Whether every stored block of the node has all the copies that its level asks for. */
bool core_has_all_copies(const struct core *core, uint32_t node);
/* Whether each executor has answered, or been lost, since EVENT_AWAIT_COPIES. */
bool core_has_heard_all(const struct core *core);
struct accumulator_update core_accumulator_total(const struct core *core, uint32_t accumulator);

struct stage_progress {
    uint64_t stage;
    const char *action;
    const struct node *shuffle; /* NULL for a job's result stage */
    uint32_t done;
    uint32_t running;
    uint32_t total;
    uint64_t job_started;
};

/* Describes up to `capacity` stages that have started, and returns how many it described. */
size_t core_progress(const struct core *core, struct stage_progress *stages, size_t capacity);

#endif
