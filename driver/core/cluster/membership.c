#include "driver/core/cluster/membership.h"

#include "driver/core/blocks/moves.h"
#include "driver/core/blocks/node_delivery.h"
#include "driver/core/blocks/placement.h"
#include "driver/core/blocks/repair.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/cluster/exclusion.h"
#include "driver/core/cluster/failures.h"
#include "driver/core/cluster/slowness.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"
#include "driver/core/scheduler/jobs.h"
#include "driver/core/scheduler/queues.h"
#include "runtime/launch/settings.h"

#include <stdio.h>

/* The driver waits at least this long, however short the heartbeat timeout is: for an executor to
 * arrive at the job's start, for a supervisor to confirm a loss, and for it to restart its
 * executor. */
#define LEAST_START (30 * SECOND)
#define LEAST_CONFIRMATION (2 * SECOND)
#define LEAST_RESTART (10 * SECOND)

enum { MAX_EXECUTOR_ID = 65535 };

struct membership {
    executor_list all; /* by executor_index */
    executor_list usable;
    uint32_t host_count;
    bool started; /* every initial executor has arrived or been given up */
    struct capacity capacity;
    uint64_t least_working_memory; /* that an executor must be able to give */
};

struct membership *membership_new(void) { return xcalloc(1, sizeof(struct membership)); }

void membership_free(struct membership *membership) {
    array_each (executor, &membership->all) {
        free((*executor)->exit_reason);
        free(*executor);
    }
    array_fini(&membership->all);
    array_fini(&membership->usable);
    free(membership);
}

static void expect(struct core *core, struct executor_state *executor, uint64_t least_time) {
    executor->status = EXECUTOR_EXPECTED;
    executor->deadline = core->awake_time + MAX(core->config.heartbeat_timeout, least_time);
}

static void set_exit_reason(struct executor_state *executor, const char *reason) {
    char *copy = xstrdup(reason);
    free(executor->exit_reason);
    executor->exit_reason = copy;
}

/* Makes room for the next id, here and in every module that tracks executors. */
static struct executor_state *add_executor(struct core *core) {
    struct executor_state *executor = xcalloc(1, sizeof *executor);
    array_push(&core->membership->all, executor);
    executor->peer.executor = (uint32_t)core->membership->all.count;
    announcements_add_executor(core);
    failures_add_executor(core);
    exclusion_add_executor(core);
    slowness_add_executor(core);
    placement_add_executor(core, executor);
    queues_add_executor(core, executor);
    attempts_add_executor(core);
    return executor;
}

void membership_expect_initial(struct core *core) {
    for (uint32_t i = 0; i < core->config.executor_count; i++) {
        struct executor_state *executor = add_executor(core);
        executor->supervised = core->config.supervised;
        expect(core, executor, LEAST_START);
        set_exit_reason(executor, "it did not start in time");
    }
}

/* Joiners may arrive out of order or never, so the ids in between are not waited for. */
void membership_add_joiner(struct core *core, uint32_t id) {
    while (id <= MAX_EXECUTOR_ID && core->membership->all.count < id) {
        struct executor_state *executor = add_executor(core);
        executor->supervised = true;
        executor->status = EXECUTOR_OVERDUE;
        set_exit_reason(executor, "it never arrived");
    }
}

static bool is_joiner(const struct core *core, const struct executor_state *executor) {
    return executor->peer.executor > core->config.executor_count;
}

uint32_t core_executor_count(const struct core *core) {
    return (uint32_t)core->membership->all.count;
}

struct executor_state *membership_executor(const struct core *core, uint32_t id) {
    const executor_list *all = &core->membership->all;
    return id >= 1 && id <= all->count ? all->items[id - 1] : NULL;
}

struct executor_state *membership_find(const struct core *core, struct peer peer) {
    struct executor_state *executor = membership_executor(core, peer.executor);
    if (!executor) return NULL;
    return executor->status == EXECUTOR_UP && peer_equal(executor->peer, peer) ? executor : NULL;
}

const executor_list *membership_usable(const struct core *core) {
    return &core->membership->usable;
}

uint32_t membership_host_count(const struct core *core) { return core->membership->host_count; }

void membership_heard(struct core *core, struct executor_state *executor) {
    if (!executor) return;
    executor->deadline = core->awake_time + core->config.heartbeat_timeout;
    slowness_heard(core, executor);
}

bool membership_expects_any(const struct core *core) {
    executors_each (executor, core)
        if (executor->status == EXECUTOR_EXPECTED) return true;
    return false;
}

/* ---- Arrivals ---- */

static void drop_peer(struct core *core, struct peer peer) {
    outbox_command(core, (struct command){.kind = COMMAND_DROP_PEER, .peer = peer});
}

static uint64_t working_memory_of(const struct executor_state *executor) {
    return default_working_memory(executor->hello.memory, executor->hello.threads);
}

/* Where operators spill follows the job's working memory, and so may the order of records. An
 * executor that came too late to be counted, and cannot give that much, is therefore refused. */
static bool refuse_if_too_small(struct core *core, struct executor_state *executor) {
    uint64_t needed = core->membership->least_working_memory;
    if (working_memory_of(executor) >= needed) return false;
    const char *reason = outbox_text(
        core,
        "%s has %.4g MiB of working memory for each task thread, and the job needs %.4g MiB to "
        "give the same answers; raise RDD_MEMORY or lower RDD_THREADS there",
        executor->hello.host, (double)working_memory_of(executor) / MIB, (double)needed / MIB);
    if (executor->supervised)
        outbox_send(core, (struct peer){executor->peer.executor, 0},
                    (struct message){.kind = MSG_RETIRE, .payload = rdd_text(reason)});
    else
        drop_peer(core, executor->peer);
    executor->status = EXECUTOR_GONE;
    executor->supervised = false;
    set_exit_reason(executor, reason);
    outbox_log(core, (struct log_event){
                         .kind = LOG_EXECUTOR_RETIRED, .peer = executor->peer, .text = reason});
    return true;
}

/* The payload of a MSG_PEERS_UP that lists one executor, or all that are up if `only` is NULL. */
static rdd_bytes introductions(struct core *core, const struct executor_state *only) {
    struct buffer list = {0};
    executors_each (executor, core) {
        if (executor->status != EXECUTOR_UP || (only && executor != only)) continue;
        struct peer_address entry = {executor->peer, executor->hello.address};
        buffer_append(&list, &entry, sizeof entry);
    }
    outbox_keep(core, list);
    return buffer_bytes(&list);
}

static void introduce(struct core *core, const struct executor_state *to, rdd_bytes peers) {
    outbox_send(core, to->peer, (struct message){.kind = MSG_PEERS_UP, .payload = peers});
}

static void welcome(struct core *core, struct executor_state *executor, rdd_bytes peers) {
    uint64_t working_memory = core->membership->capacity.working_memory;
    outbox_send(core, executor->peer,
                (struct message){.kind = MSG_WELCOME, .welcome.working_memory = working_memory});
    introduce(core, executor, peers);
    membership_heard(core, executor);
}

/* A resumed job keeps its first run's working memory, to give the same bits. Executors that can
 * give somewhat less are accepted, since few tasks use all of theirs. */
static void adopt_earlier_capacity(struct core *core) {
    struct membership *membership = core->membership;
    uint64_t needed = core->config.earlier.working_memory;
    membership->capacity = core->config.earlier;
    membership->least_working_memory = MIN(membership->least_working_memory, needed);
    if (needed / 3 > membership->least_working_memory)
        outbox_warn(core, 0,
                    outbox_text(core,
                                "the run that is being resumed had %.3g times as much memory for "
                                "each task thread, so executors may exceed RDD_MEMORY; raise that, "
                                "or lower RDD_THREADS",
                                (double)needed / (double)membership->least_working_memory));
}

/* The job's working memory depends on every initial executor, so none is welcomed before all have
 * arrived. */
static void start_if_complete(struct core *core) {
    if (core->membership->started || membership_expects_any(core)) return;
    core->membership->started = true;
    struct capacity *capacity = &core->membership->capacity;
    *capacity = (struct capacity){.memory = UINT64_MAX, .working_memory = UINT64_MAX};
    executors_each (executor, core) {
        if (executor->status != EXECUTOR_UP || is_joiner(core, executor)) continue;
        const struct hello *hello = &executor->hello;
        capacity->threads += hello->threads;
        capacity->memory = MIN(capacity->memory, hello->memory);
        capacity->working_memory = MIN(capacity->working_memory, working_memory_of(executor));
    }
    core->membership->least_working_memory = capacity->working_memory;
    if (core->config.earlier.threads) adopt_earlier_capacity(core);
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP) refuse_if_too_small(core, executor);
    rdd_bytes peers = introductions(core, NULL);
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP) welcome(core, executor, peers);
}

static void list_usable(struct core *core) {
    struct membership *membership = core->membership;
    membership->usable.count = membership->host_count = 0;
    bool *counted = xcalloc(membership->all.count + 1, sizeof *counted);
    executors_each (executor, core) {
        if (executor->excluded || executor->slow || executor->draining || !executor->host ||
            executor->status > EXECUTOR_UP)
            continue;
        membership->host_count += !counted[executor->host];
        counted[executor->host] = true;
        if (executor->status == EXECUTOR_UP) array_push(&membership->usable, executor);
    }
    free(counted);
}

/* Follows every change of an executor's status or exclusion. */
static void executors_changed(struct core *core) {
    start_if_complete(core);
    if (!core->membership->started) return;
    list_usable(core);
    queues_executors_changed(core);
    repairs_executors_changed(core);
}

/* A host's number is the id of the first executor that arrived from it. */
static uint32_t host_number(const struct core *core, const struct executor_state *executor) {
    executors_each (other, core)
        if (other->host && strcmp(other->hello.host, executor->hello.host) == 0) return other->host;
    return executor->peer.executor;
}

void membership_receive_hello(struct core *core, struct peer from, const struct message *message) {
    struct executor_state *executor = membership_executor(core, from.executor);
    if (from.incarnation == 0 || message->payload.size != sizeof executor->hello) return;
    if (from.incarnation <= executor->peer.incarnation || executor->status == EXECUTOR_GONE ||
        core->stopping) {
        drop_peer(core, from);
        return;
    }
    if (executor->status == EXECUTOR_UP)
        membership_lose(core, executor, LOSS_UNEXPLAINED, "it restarted");
    announcements_flush(core);
    memcpy(&executor->hello, message->payload.data, sizeof executor->hello);
    executor->hello.host[sizeof executor->hello.host - 1] = 0;
    executor->peer = from;
    if (core->membership->started && refuse_if_too_small(core, executor)) {
        executors_changed(core);
        return;
    }
    if (!executor->host && core->membership->started) moves_rebalance_onto(core, executor);
    executor->host = host_number(core, executor);
    executor->status = EXECUTOR_UP;
    announcements_executor_arrived(core, executor);
    failures_executor_arrived(core, executor);
    slowness_executor_arrived(core, executor);
    node_delivery_executor_arrived(core, executor);
    outbox_log(
        core, (struct log_event){.kind = LOG_EXECUTOR_UP, .peer = from, .hello = &executor->hello});
    if (core->membership->started) {
        welcome(core, executor, introductions(core, NULL));
        rdd_bytes newcomer = introductions(core, executor);
        executors_each (other, core)
            if (other != executor && other->status == EXECUTOR_UP) introduce(core, other, newcomer);
    }
    executors_changed(core);
}

/* ---- Losses ---- */

/* A supervisor's address is its executor's id with incarnation 0. */
static void tell_supervisor(struct core *core, const struct executor_state *executor,
                            struct message message) {
    if (executor->supervised) outbox_send(core, (struct peer){executor->peer.executor, 0}, message);
}

static void kill_incarnation(struct core *core, const struct executor_state *executor,
                             uint32_t incarnation) {
    struct peer victim = {executor->peer.executor, incarnation};
    tell_supervisor(core, executor, (struct message){.kind = MSG_KILL, .peer = victim});
}

static void abort_job(struct core *core, const struct executor_state *executor,
                      const char *reason) {
    const char *text =
        outbox_text(core,
                    "executor %u was lost (%s), which this MPI cannot survive; unset "
                    "RDD_TRANSPORT, or use Open MPI 5 with --with-ft ulfm",
                    executor->peer.executor, reason);
    outbox_command(core, (struct command){.kind = COMMAND_ABORT, .reason = text});
}

void membership_lose(struct core *core, struct executor_state *executor, enum loss_cause cause,
                     const char *reason) {
    ASSERT(executor->status == EXECUTOR_UP);
    if (executor->drained) {
        cause = LOSS_INTENDED;
        reason = "it was drained";
    }
    executor->status = EXECUTOR_GONE;
    drop_peer(core, executor->peer);
    if (core->stopping) return;
    executor->slow = false;
    executor->evacuating = executor->draining;
    if (executor->supervised) expect(core, executor, LEAST_CONFIRMATION);
    set_exit_reason(executor, reason);
    if (!executor->drained) kill_incarnation(core, executor, executor->peer.incarnation);
    executors_each (other, core)
        if (core->membership->started && other->status == EXECUTOR_UP)
            outbox_send(core, other->peer,
                        (struct message){.kind = MSG_PEER_DOWN, .peer = executor->peer});
    executors_changed(core);
    /* Forgetting its copies asks for their repair, and reopens the tasks of its map outputs. */
    struct holdings held = directory_remove_executor(core, executor);
    outbox_log(
        core, (struct log_event){
                  .kind = LOG_EXECUTOR_LOST, .peer = executor->peer, .text = reason, .held = held});
    struct pending_loss *loss = cause == LOSS_INTENDED ? NULL : failures_open_loss(core, executor);
    attempts_lose_all(core, executor, loss);
    if (!executor->supervised) failures_attribute_loss(core, executor->peer, NULL, reason);
    if (!core->config.survives_loss) abort_job(core, executor, reason);
}

void membership_retire(struct core *core, struct executor_state *executor, const char *reason) {
    tell_supervisor(core, executor, (struct message){.kind = MSG_RETIRE});
    executor->supervised = false;
    if (executor->status == EXECUTOR_UP)
        membership_lose(core, executor, LOSS_INTENDED, "it was retired");
    executor->status = EXECUTOR_GONE;
    set_exit_reason(executor, reason);
    outbox_log(core, (struct log_event){.kind = LOG_EXECUTOR_RETIRED,
                                        .peer = executor->peer,
                                        .text = reason,
                                        .ok = executor->drained});
    executors_changed(core);
}

/* A supervisor's report may come before the dead executor's link closes, after it, or even after
 * the next incarnation has said hello. */
void membership_receive_death(struct core *core, struct peer from, const struct message *message) {
    const struct died *died = &message->died;
    struct executor_state *executor = membership_executor(core, from.executor);
    struct peer dead = {from.executor, died->incarnation};
    /* The death of an executor that was drained, or refused on arrival, is expected and ignored. */
    if (from.incarnation != 0 ||
        (executor->status == EXECUTOR_GONE && (executor->drained || !executor->host)))
        return;
    const char *reason = outbox_text(core, "it %s", outbox_payload_text(core, message->payload));
    bool is_latest = dead.incarnation >= executor->peer.incarnation;
    bool never_arrived = dead.incarnation > executor->peer.incarnation;
    if (is_latest && executor->status == EXECUTOR_UP)
        membership_lose(core, executor, LOSS_UNEXPLAINED, reason);
    if (core->stopping) return;
    outbox_log(core,
               (struct log_event){
                   .kind = LOG_EXECUTOR_DIED, .peer = dead, .task = died->task, .text = reason});
    if (is_latest && executor->status != EXECUTOR_GONE) {
        executor->peer = dead;
        set_exit_reason(executor, reason);
        expect(core, executor, LEAST_RESTART);
        executors_changed(core);
    }
    failures_attribute_loss(core, dead, died, reason);
    if (never_arrived) failures_count_failed_start(core, executor, reason);
    if (!died->restarting && executor->status != EXECUTOR_GONE)
        membership_retire(core, executor, reason);
}

void membership_link_closed(struct core *core, struct peer peer, const char *reason) {
    struct executor_state *executor = membership_executor(core, peer.executor);
    if (!executor) return;
    if (membership_find(core, peer)) {
        membership_lose(core, executor, LOSS_UNEXPLAINED, reason);
        return;
    }
    /* If this incarnation was not up, its supervisor will report what became of it. Incarnation 0
     * is the supervisor itself. */
    if (core->stopping || (executor->supervised && peer.incarnation != 0)) return;
    /* Without its supervisor, an executor that is up works on, but will not be restarted. */
    executor->supervised = false;
    if (executor->status == EXECUTOR_UP || executor->status == EXECUTOR_GONE) return;
    executor->status = EXECUTOR_GONE;
    if (executor->peer.incarnation == 0) set_exit_reason(executor, reason);
    executors_changed(core);
}

void membership_exclude(struct core *core, struct executor_state *executor) {
    executor->excluded = true;
    executors_changed(core);
}

void membership_end_exclusions(struct core *core) {
    executors_each (executor, core) executor->excluded = false;
    executors_changed(core);
}

void membership_set_slow(struct core *core, struct executor_state *executor, bool slow) {
    executor->slow = slow;
    executor->evacuating = executor->draining;
    executors_changed(core);
}

void membership_begin_evacuation(struct executor_state *executor) {
    ASSERT(executor->slow || executor->draining);
    executor->evacuating = true;
}

void membership_begin_drain(struct core *core, struct executor_state *executor) {
    executor->draining = true;
    executors_changed(core);
}

void membership_end_drain(struct core *core, struct executor_state *executor) {
    ASSERT(executor->draining && executor->status == EXECUTOR_UP);
    executor->drained = true;
    outbox_send(core, executor->peer, (struct message){.kind = MSG_STOP});
}

void membership_tick(struct core *core) {
    executors_each (executor, core) {
        if (core->awake_time <= executor->deadline) continue;
        if (executor->status == EXECUTOR_UP && core->membership->started) {
            double seconds = (double)core->config.heartbeat_timeout / SECOND;
            membership_lose(
                core, executor, LOSS_UNEXPLAINED,
                outbox_text(core, "it was silent for %g s (RDD_HEARTBEAT_TIMEOUT)", seconds));
        } else if (executor->status == EXECUTOR_EXPECTED) {
            /* The next incarnation may have frozen before it could say hello. */
            kill_incarnation(core, executor, executor->peer.incarnation + 1);
            executor->status = EXECUTOR_OVERDUE;
            executors_changed(core);
        }
    }
}

bool membership_none_left(const struct core *core, struct error *error) {
    if (core->membership->usable.count || membership_expects_any(core)) return false;
    const struct executor_state *latest = membership_executor(core, 1);
    executors_each (executor, core) {
        /* One that is draining may yet finish the job's last tasks. */
        if (executor->status == EXECUTOR_UP) return false;
        if (executor->deadline > latest->deadline) latest = executor;
    }
    error_set(error, "no executor is left; the last was executor %u: %s", latest->peer.executor,
              latest->exit_reason);
    return true;
}

void membership_stop(struct core *core) {
    jobs_fail_all(core, "rdd_stop was called");
    core->stopping = true;
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP)
            outbox_send(core, executor->peer, (struct message){.kind = MSG_STOP});
}

/* ---- Questions ---- */

bool core_has_started(const struct core *core, struct error *error) {
    if (core->membership->started) membership_none_left(core, error);
    return core->membership->started;
}

bool core_has_stopped(const struct core *core) {
    /* An executor that still runs a cancelled task may never finish, so it is not waited for. */
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP && !attempts_count_on(core, executor)) return false;
    return true;
}

struct capacity core_capacity(const struct core *core) { return core->membership->capacity; }

rdd_executor core_executor(const struct core *core, uint32_t id) {
    const struct executor_state *executor = membership_executor(core, id);
    ASSERT(executor);
    rdd_executor described = {.id = id,
                              .incarnation = executor->peer.incarnation,
                              .alive = executor->status == EXECUTOR_UP,
                              .pid = executor->hello.pid,
                              .threads = executor->hello.threads,
                              .memory = executor->hello.memory};
    snprintf(described.host, sizeof described.host, "%s", executor->hello.host);
    return described;
}
