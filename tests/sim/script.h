/* Scripted tests of the driver's core. A test plays the program and the executors itself, one event
 * at a time and in virtual time, so that it reads as the story of one rule:
 *
 *   cluster_starts(2, 1);                      two executors of one thread, each on its own host
 *   struct action *count = action_starts(source(1, RDD_NONE));
 *   executor_is_killed(running(count, 0).executor);
 *   task_succeeds(running(count, 0));          the second attempt
 *   assert_succeeded(count);
 *
 * Executors that are alive and not frozen send heartbeats and answer barriers by themselves. All
 * else happens only when the test says so. A test has one cluster, which is freed when it ends. */
#ifndef SIM_SCRIPT_H
#define SIM_SCRIPT_H

#include "driver/core/core.h"
#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"

#include <criterion/criterion.h>

#define SCRIPT_HEARTBEAT_TIMEOUT (10 * SECOND)
enum { SCRIPT_EXECUTORS = 8, SCRIPT_PARTITIONS = 64 };

void script_end(void);
#define Story(suite, name) Test(suite, name, .fini = script_end)

/* ---- Executors and time ---- */

void cluster_starts(uint32_t executors, uint32_t threads);
/* Executor 1 is on the host that the first letter names, executor 2 on the second, and so on. */
void cluster_starts_on(const char *hosts, uint32_t threads);
void time_passes(uint64_t nanoseconds);
/* The clock jumps, with no tick and no heartbeat on the way. */
void driver_is_paused_for(uint64_t nanoseconds);

/* Its link closes, and its supervisor has yet to say why. */
void executor_vanishes(uint32_t executor);
/* `task` is the attempt that crashed, or 0 if the death left no record. */
void supervisor_reports_death(uint32_t executor, uint64_t task);
/* Both of the above, with no record. It stays down until executor_restarts. */
void executor_is_killed(uint32_t executor);
void executor_restarts(uint32_t executor);
void executor_freezes(uint32_t executor);
void executor_thaws(uint32_t executor);
/* A new executor says hello, from a host of its own. */
void executor_joins(uint32_t executor, uint64_t memory);
/* Delivers a message from the executor's latest incarnation, or from its supervisor. */
void executor_sends(uint32_t executor, struct message message);
void supervisor_sends(uint32_t executor, struct message message);
bool executor_is_up(uint32_t executor);

/* ---- The program ---- */

uint32_t source(uint32_t partitions, rdd_level level);
uint32_t mapped(uint32_t parent, rdd_level level);
/* A map whose function acts on the world. */
uint32_t acted_on(uint32_t parent);
/* The map side of a shuffle, whose blocks are its map outputs, and the RDD that reads them. */
uint32_t shuffle_of(uint32_t parent);
uint32_t reduced(uint32_t shuffle, uint32_t partitions);
void level_changes(uint32_t id, rdd_level level);
void source_is_refreshed(uint32_t id);

struct action {
    uint32_t node; /* of its result stage */
    struct submission submission;
    struct buffer results[SCRIPT_PARTITIONS];
    struct error error;
};

struct action *action_starts(uint32_t id);
void program_cancels(void);

#define assert_running(action) \
    cr_assert_not((action)->submission.ended, "%s", (action)->error.message)
#define assert_succeeded(action) \
    cr_assert((action)->submission.succeeded, "not succeeded: %s", (action)->error.message)
#define assert_failed(action, text) \
    cr_assert_not_null(strstr((action)->error.message, text), "got: %s", (action)->error.message)

/* ---- Tasks ---- */

/* An attempt that the driver has sent, and that has not ended. */
struct sent_task {
    uint32_t executor;
    struct task_head head;
    bool cancelled;
};

/* The latest attempt at that partition that is not cancelled. The test fails if there is none. */
struct sent_task running_task(uint32_t node, uint32_t partition);
#define running(action, partition) running_task((action)->node, partition)
/* The number of attempts that are not cancelled: at the node's partitions, or on the executor. */
uint32_t tasks_of(uint32_t node);
uint32_t tasks_on(uint32_t executor);
bool is_cancelled(struct sent_task task);

/* The task computes and stores its partition of a persisted RDD or a shuffle, sends the replicas
 * where the driver says, and their holders report them. */
void task_computes(struct sent_task task, uint32_t id, uint64_t digest);
/* `end` gives the outcome and what was missing. The task's time is that since it was sent. */
void task_ends(struct sent_task task, struct task_end end);
void task_succeeds(struct sent_task task);
void cancelled_tasks_end(void);
/* Every attempt that is not cancelled succeeds, on all executors that are not frozen, until none
 * is left. Map tasks store their outputs, and others compute `persisted`, unless that is 0. */
void tasks_succeed(uint32_t persisted);
/* Runs an action on a persisted RDD to its end, and returns the RDD. */
uint32_t cached(uint32_t id);

/* ---- Blocks ---- */

/* An executor reports its copy of a block, as of the RDD's current epoch unless one is given. */
void executor_reports(uint32_t executor, struct block_report report);
/* The executors that the driver lists for a block, in order, as in "13". */
const char *holders(uint32_t id, uint32_t partition);
uint32_t copies_on(uint32_t executor, uint32_t id);
uint32_t times_computed(uint32_t id);
/* The total of an accumulator to which the computation of each block adds 1. */
int64_t blocks_counted(void);

/* The repairs that have been ordered and have not ended. */
uint32_t repairs_ordered(void);
/* Ends the oldest of them, and returns its target. */
uint32_t repair_ends(bool succeeded);
void repairs_succeed(void);

/* ---- What the driver has done since the cluster started ---- */

/* Messages of a kind to an executor or its supervisor. */
uint32_t sent_to(uint32_t executor, enum message_kind kind);
/* The latest of them, whose payload is a string. */
const struct message *last_sent_to(uint32_t executor, enum message_kind kind);
uint32_t times_logged(enum log_event_kind kind);

#endif
