/* Which executors are up: arrivals, losses, restarts, silence and retirement. */
#include "driver/core/parts.h"
#include "runtime/launch/settings.h"

#include <stdio.h>

/* The least time allowed, however short the heartbeat timeout is: to arrive at start, for a
 * supervisor to confirm a loss, and for the restart that it then promises. */
#define LEAST_START (30 * SECOND)
#define LEAST_CONFIRMATION (2 * SECOND)
#define LEAST_RESTART (10 * SECOND)

/* An executor that cannot even start is given up sooner, because the job's start waits for it. */
enum { STRIKES_FOR_FALSE_START = 2 };

static void expect(struct core *core, struct member *member, uint64_t least) {
    member->state = MEMBER_EXPECTED;
    member->deadline = core->watched + MAX(core->config.heartbeat_timeout, least);
}

static void remember(struct member *member, const char *reason) {
    char *copy = xstrdup(reason);
    free(member->exit_reason);
    member->exit_reason = copy;
}

void membership_init(struct core *core) {
    core->members = xcalloc(core->config.executor_count + 1, sizeof *core->members);
    members_each (member, core) {
        member->peer.executor = (uint32_t)(member - core->members);
        member->replica_cursor = member->peer.executor;
        member->supervised = core->config.supervised;
        TAILQ_INIT(&member->attempts);
        expect(core, member, LEAST_START);
        remember(member, "it did not start in time");
    }
}

void membership_fini(struct core *core) {
    members_each (member, core) free(member->exit_reason);
    array_each (inquest, &core->inquests) array_fini(&inquest->casualties);
    array_fini(&core->inquests);
    array_fini(&core->complaints);
    array_fini(&core->workers);
    array_fini(&core->ring);
    free(core->members);
}

struct member *membership_find(const struct core *core, struct peer peer) {
    if (peer.executor == 0 || peer.executor > core->config.executor_count) return NULL;
    struct member *member = &core->members[peer.executor];
    return member->state == MEMBER_UP && peer_equal(member->peer, peer) ? member : NULL;
}

void membership_heard(struct core *core, struct member *member) {
    if (member) member->deadline = core->watched + core->config.heartbeat_timeout;
}

static size_t count_in_state(const struct core *core, enum member_state state) {
    size_t count = 0;
    members_each (member, core) count += member->state == state;
    return count;
}

/* ---- Arrivals ---- */

static void introduce(struct core *core, const struct member *to, const struct member *other) {
    const struct address *address = &other->hello.address;
    outbox_send(core, to->peer,
                (struct message){.kind = MSG_PEER_UP,
                                 .peer = other->peer,
                                 .payload = {address->bytes, sizeof *address}});
}

static void welcome(struct core *core, struct member *member) {
    outbox_send(core, member->peer,
                (struct message){.kind = MSG_WELCOME,
                                 .welcome.working_memory = core->capacity.working_memory});
    members_each (other, core)
        if (other != member && other->state == MEMBER_UP) introduce(core, member, other);
    lineage_send_all(core, member->peer);
    membership_heard(core, member);
}

/* The working_memory depends on every executor, so none is welcomed before all have arrived. */
static void start_if_complete(struct core *core) {
    if (core->started || count_in_state(core, MEMBER_EXPECTED)) return;
    core->started = true;
    core->capacity = (struct capacity){.memory = UINT64_MAX, .working_memory = UINT64_MAX};
    members_each (member, core) {
        if (member->state != MEMBER_UP) continue;
        const struct hello *hello = &member->hello;
        core->capacity.threads += hello->threads;
        core->capacity.memory = MIN(core->capacity.memory, hello->memory);
        core->capacity.working_memory = MIN(core->capacity.working_memory,
                                            default_working_memory(hello->memory, hello->threads));
    }
    members_each (member, core)
        if (member->state == MEMBER_UP) welcome(core, member);
}

static void list_workers(struct core *core) {
    core->workers.count = core->ring.count = core->host_count = 0;
    bool *counted = xcalloc(core->config.executor_count + 1, sizeof *counted);
    uint32_t most_threads = 0;
    members_each (member, core) {
        if (member->benched || !member->host || member->state > MEMBER_UP) continue;
        core->host_count += !counted[member->host];
        counted[member->host] = true;
        if (member->state != MEMBER_UP) continue;
        array_push(&core->workers, member);
        most_threads = MAX(most_threads, member->hello.threads);
    }
    free(counted);
    for (uint32_t thread = 0; thread < most_threads; thread++)
        array_each (worker, &core->workers)
            if (thread < (*worker)->hello.threads) array_push(&core->ring, *worker);
}

void membership_changed(struct core *core) {
    start_if_complete(core);
    if (!core->started) return;
    list_workers(core);
    scheduler_workers_changed(core);
    repair_workers_changed(core);
}

static uint32_t host_number(const struct core *core, const struct member *member) {
    members_each (other, core)
        if (other->host && strcmp(other->hello.host, member->hello.host) == 0) return other->host;
    return member->peer.executor;
}

static void drop_peer(struct core *core, struct peer peer) {
    outbox_command(core, (struct command){.kind = COMMAND_DROP_PEER, .peer = peer});
}

void membership_hello(struct core *core, struct peer from, const struct message *message) {
    struct member *member = &core->members[from.executor];
    if (from.incarnation == 0 || message->payload.size != sizeof member->hello) return;
    if (from.incarnation <= member->peer.incarnation || member->state == MEMBER_GONE ||
        core->stopping) {
        drop_peer(core, from);
        return;
    }
    if (member->state == MEMBER_UP) membership_lose(core, member, LOSS_UNEXPLAINED, "it restarted");
    outbox_flush_notices(core);
    memcpy(&member->hello, message->payload.data, sizeof member->hello);
    member->hello.host[sizeof member->hello.host - 1] = 0;
    member->host = host_number(core, member);
    member->peer = from;
    member->state = MEMBER_UP;
    member->up_since = core->watched;
    member->synced = core->out.barrier;
    member->has_worked = false;
    outbox_note(core,
                (struct note){.kind = NOTE_EXECUTOR_UP, .peer = from, .hello = &member->hello});
    if (core->started) {
        welcome(core, member);
        members_each (other, core)
            if (other != member && other->state == MEMBER_UP) introduce(core, other, member);
    }
    membership_changed(core);
}

/* ---- Losses ---- */

static void kill_incarnation(struct core *core, const struct member *member, uint32_t incarnation) {
    struct peer victim = {member->peer.executor, incarnation};
    outbox_tell_supervisor(core, member, (struct message){.kind = MSG_KILL, .peer = victim});
}

static void abort_job(struct core *core, const struct member *member, const char *reason) {
    const char *text =
        outbox_text(core,
                    "executor %u was lost (%s), which this MPI cannot survive; unset "
                    "RDD_TRANSPORT, or use Open MPI 5 with --with-ft ulfm",
                    member->peer.executor, reason);
    outbox_command(core, (struct command){.kind = COMMAND_ABORT, .reason = text});
}

void membership_lose(struct core *core, struct member *member, enum loss_cause cause,
                     const char *reason) {
    member->state = MEMBER_GONE;
    drop_peer(core, member->peer);
    if (core->stopping) return;
    if (member->supervised) expect(core, member, LEAST_CONFIRMATION);
    remember(member, reason);
    kill_incarnation(core, member, member->peer.incarnation);
    members_each (other, core)
        if (core->started && other->state == MEMBER_UP)
            outbox_send(core, other->peer,
                        (struct message){.kind = MSG_PEER_DOWN, .peer = member->peer});
    membership_changed(core);
    struct note note = {.kind = NOTE_EXECUTOR_LOST, .peer = member->peer, .text = reason};
    directory_evacuate(core, member, &note);
    outbox_note(core, note);
    attempts_lose_all(core, member, cause == LOSS_INTENDED ? NULL : blame_open(core, member->peer));
    if (!member->supervised) blame_close(core, member->peer, NULL, reason);
    if (!core->config.survives_loss) abort_job(core, member, reason);
}

void membership_retire(struct core *core, struct member *member, const char *reason) {
    outbox_tell_supervisor(core, member, (struct message){.kind = MSG_RETIRE});
    member->supervised = false;
    if (member->state == MEMBER_UP) membership_lose(core, member, LOSS_INTENDED, "it was retired");
    member->state = MEMBER_GONE;
    remember(member, reason);
    outbox_note(core,
                (struct note){.kind = NOTE_EXECUTOR_RETIRED, .peer = member->peer, .text = reason});
    membership_changed(core);
}

void membership_died(struct core *core, struct peer from, const struct message *message) {
    const struct died *died = &message->died;
    struct member *member = &core->members[from.executor];
    struct peer dead = {from.executor, died->incarnation};
    if (from.incarnation != 0) return;
    const char *reason = outbox_text(core, "it %s", outbox_payload_text(core, message->payload));
    bool is_latest = dead.incarnation >= member->peer.incarnation;
    bool never_arrived = dead.incarnation > member->peer.incarnation;
    if (is_latest && member->state == MEMBER_UP)
        membership_lose(core, member, LOSS_UNEXPLAINED, reason);
    if (core->stopping) return;
    outbox_note(core,
                (struct note){
                    .kind = NOTE_EXECUTOR_DIED, .peer = dead, .task = died->task, .text = reason});
    if (is_latest && member->state != MEMBER_GONE) {
        member->peer = dead;
        remember(member, reason);
        expect(core, member, LEAST_RESTART);
        membership_changed(core);
    }
    blame_close(core, dead, died, reason);
    if (never_arrived) blame_strike(core, member, STRIKES_FOR_FALSE_START, reason);
    if (!died->restarting && member->state != MEMBER_GONE) membership_retire(core, member, reason);
}

void membership_closed(struct core *core, struct peer peer, const char *reason) {
    if (peer.executor == 0 || peer.executor > core->config.executor_count) return;
    struct member *member = &core->members[peer.executor];
    if (membership_find(core, peer)) {
        membership_lose(core, member, LOSS_UNEXPLAINED, reason);
        return;
    }
    if (core->stopping || (member->supervised && peer.incarnation != 0)) return;
    member->supervised = false;
    if (member->state == MEMBER_UP || member->state == MEMBER_GONE) return;
    member->state = MEMBER_GONE;
    if (member->peer.incarnation == 0) remember(member, reason);
    membership_changed(core);
}

void membership_tick(struct core *core) {
    members_each (member, core) {
        if (core->watched <= member->deadline) continue;
        if (member->state == MEMBER_UP && core->started) {
            double seconds = (double)core->config.heartbeat_timeout / SECOND;
            membership_lose(
                core, member, LOSS_UNEXPLAINED,
                outbox_text(core, "it was silent for %g s (RDD_HEARTBEAT_TIMEOUT)", seconds));
        } else if (member->state == MEMBER_EXPECTED) {
            /* The next one may have frozen before it could say hello. */
            kill_incarnation(core, member, member->peer.incarnation + 1);
            member->state = MEMBER_ABSENT;
            membership_changed(core);
        }
    }
}

bool membership_is_hopeless(const struct core *core, struct error *error) {
    if (core->workers.count || count_in_state(core, MEMBER_EXPECTED)) return false;
    const struct member *latest = &core->members[1];
    members_each (member, core)
        if (member->deadline > latest->deadline) latest = member;
    error_set(error, "no executor is left; the last was executor %u: %s", latest->peer.executor,
              latest->exit_reason);
    return true;
}

void membership_stop(struct core *core) {
    jobs_fail_all(core, "rdd_stop was called");
    core->stopping = true;
    members_each (member, core)
        if (member->state == MEMBER_UP)
            outbox_send(core, member->peer, (struct message){.kind = MSG_STOP});
}

/* ---- Questions ---- */

bool core_has_started(const struct core *core, struct error *error) {
    if (core->started) membership_is_hopeless(core, error);
    return core->started;
}

bool core_has_stopped(const struct core *core) {
    /* One that still runs a cancelled task may never finish. */
    members_each (member, core)
        if (member->state == MEMBER_UP && !member->running) return false;
    return true;
}

struct capacity core_capacity(const struct core *core) {
    return core->capacity;
}

rdd_executor core_executor(const struct core *core, uint32_t id) {
    const struct member *member = &core->members[id];
    rdd_executor executor = {.id = id,
                             .incarnation = member->peer.incarnation,
                             .alive = member->state == MEMBER_UP,
                             .pid = member->hello.pid,
                             .threads = member->hello.threads,
                             .memory = member->hello.memory};
    snprintf(executor.host, sizeof executor.host, "%s", member->hello.host);
    return executor;
}
