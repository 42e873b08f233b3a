#include "driver/core/cluster/slowness.h"

#include "driver/core/blocks/claims.h"
#include "driver/core/blocks/moves.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/outbox.h"

/* A task is late after this long, or after twice its stage's typical time if that is longer. */
#define LEAST_LATENESS (100 * MILLISECOND)
#define LONGEST_PROBE_INTERVAL SECOND
/* A probe that is answered within this time clears the executor. */
#define PROMPT_ANSWER (20 * MILLISECOND)
/* The total wait for answers in a row after which an executor is slow, and is evacuated. */
#define STALL_UNTIL_SLOW (200 * MILLISECOND)
#define STALL_UNTIL_EVACUATED (400 * MILLISECOND)
#define FIRST_PROBATION SECOND
#define LONGEST_PROBATION (64 * SECOND)

enum { DELAY_FACTOR = 5, LEAST_SAMPLES = 3 };

/* Times are awake times, but for `probed_at`. */
struct pace {
    bool is_probed; /* and has not been heard from since */
    uint64_t probed_at;
    uint64_t stalled;       /* the total wait for its answers since its last prompt one */
    uint32_t delayed_tasks; /* in a row */
    uint64_t last_trouble;
    uint64_t probation; /* 0 if this incarnation has never been slow */
};

struct slowness {
    ARRAY(struct pace) paces; /* by executor_index */
    uint64_t last_probe;
    uint64_t last_tick;
    uint64_t last_stall; /* of any executor */
    bool any_is_slow;
};

struct slowness *slowness_new(void) { return xcalloc(1, sizeof(struct slowness)); }

void slowness_free(struct slowness *slowness) {
    array_fini(&slowness->paces);
    free(slowness);
}

void slowness_add_executor(struct core *core) {
    array_push(&core->slowness->paces, (struct pace){0});
}

static struct pace *pace_of(const struct core *core, const struct executor_state *executor) {
    return &core->slowness->paces.items[executor_index(executor)];
}

void slowness_executor_arrived(struct core *core, const struct executor_state *executor) {
    /* Replicas that left its host when it was slow should come back. */
    if (pace_of(core, executor)->probation) moves_rebalance_onto(core, executor);
    *pace_of(core, executor) = (struct pace){0};
}

/* ---- Evidence ---- */

void slowness_heard(struct core *core, const struct executor_state *executor) {
    struct pace *pace = pace_of(core, executor);
    if (!pace->is_probed) return;
    pace->is_probed = false;
    if (core->now - pace->probed_at < PROMPT_ANSWER) pace->stalled = 0;
}

/* While one executor stalls, the tasks of others may be waiting for it, so they are not judged. */
static void count_delayed_task(struct core *core, const struct attempt *attempt) {
    if (core->slowness->last_stall >= attempt->started_at || attempt->executor->slow) return;
    struct pace *pace = pace_of(core, attempt->executor);
    pace->delayed_tasks++;
    pace->last_trouble = core->awake_time;
}

bool slowness_judge_success(struct core *core, const struct attempt *attempt,
                            const struct task_end *end) {
    const struct task_times *typical = &attempt->task->stage->typical;
    bool delayed = typical->count >= LEAST_SAMPLES && end->nanoseconds >= LEAST_LATENESS &&
                   end->nanoseconds / DELAY_FACTOR >= typical->elapsed / typical->count &&
                   end->processor_time <= 2 * typical->processor / typical->count + MILLISECOND;
    if (delayed)
        count_delayed_task(core, attempt);
    else if (typical->count >= LEAST_SAMPLES)
        pace_of(core, attempt->executor)->delayed_tasks = 0;
    return delayed;
}

void slowness_count_overtaken(struct core *core, const struct attempt *attempt) {
    count_delayed_task(core, attempt);
}

/* How long to wait between probes, or UINT64_MAX if no task is late. Probes become rare once the
 * late tasks have run for long, so that a job of long tasks pays little for them. */
static uint64_t probe_interval(const struct core *core) {
    uint64_t interval = UINT64_MAX;
    array_each (running, attempts_running(core)) {
        const struct attempt *attempt = *running;
        uint64_t age = core->awake_time - attempt->started_at;
        if (age >= MAX(LEAST_LATENESS, 2 * stage_typical_time(attempt->task->stage)))
            interval = MIN(interval, MIN(age / 4, LONGEST_PROBE_INTERVAL));
    }
    return interval;
}

static void probe(struct core *core) {
    struct slowness *slowness = core->slowness;
    bool probes_all = core->awake_time - slowness->last_probe >= probe_interval(core);
    if (probes_all) slowness->last_probe = core->awake_time;
    executors_each (executor, core) {
        struct pace *pace = pace_of(core, executor);
        if (executor->status != EXECUTOR_UP || pace->is_probed) continue;
        if (!probes_all && !pace->stalled && !executor->slow) continue;
        pace->is_probed = true;
        pace->probed_at = core->now;
        barrier_send(core, executor);
    }
}

/* ---- Verdicts ---- */

static void announce(struct core *core, const struct executor_state *executor, const char *reason) {
    announcements_add(core,
                      (struct message){.kind = MSG_PEER_SLOW,
                                       .peer_slow = {executor->peer, .is_slow = executor->slow}},
                      (struct buffer){0});
    announcements_flush(core);
    outbox_log(core, (struct log_event){.kind = executor->slow ? LOG_EXECUTOR_SLOW
                                                               : LOG_EXECUTOR_RECOVERED,
                                        .peer = executor->peer,
                                        .text = reason});
}

static void declare_slow(struct core *core, struct executor_state *executor, const char *reason) {
    struct pace *pace = pace_of(core, executor);
    pace->probation = MIN(MAX(2 * pace->probation, FIRST_PROBATION), LONGEST_PROBATION);
    core->slowness->any_is_slow = true;
    membership_set_slow(core, executor, true);
    announce(core, executor, reason);
    /* No task on another executor should wait for a block that this one is computing. */
    array_each (attempt, attempts_running(core))
        if ((*attempt)->executor == executor) claims_drop_attempt(core, (*attempt)->head.id);
}

static void declare_recovered(struct core *core, struct executor_state *executor) {
    struct pace *pace = pace_of(core, executor);
    pace->stalled = pace->delayed_tasks = 0;
    moves_rebalance_onto(core, executor);
    membership_set_slow(core, executor, false);
    announce(core, executor, NULL);
}

static bool has_delayed_tasks(const struct core *core, const struct executor_state *executor) {
    return pace_of(core, executor)->delayed_tasks > executor->hello.threads;
}

static bool seems_slow(const struct core *core, const struct executor_state *executor) {
    return pace_of(core, executor)->stalled >= STALL_UNTIL_SLOW ||
           has_delayed_tasks(core, executor);
}

static bool is_candidate(const struct executor_state *executor) {
    return executor->status == EXECUTOR_UP && !executor->excluded && !executor->draining;
}

static void judge(struct core *core, struct executor_state *executor, bool slow_ones_are_few) {
    const struct pace *pace = pace_of(core, executor);
    if (!executor->slow && slow_ones_are_few && seems_slow(core, executor))
        declare_slow(core, executor,
                     has_delayed_tasks(core, executor) ? "its tasks are delayed"
                                                       : "it is late in answering");
    if (!executor->slow) return;
    if (core->awake_time - pace->last_trouble >= pace->probation)
        declare_recovered(core, executor);
    else if (!executor->evacuating &&
             (pace->stalled >= STALL_UNTIL_EVACUATED || has_delayed_tasks(core, executor)))
        moves_evacuate(core, executor);
}

void slowness_tick(struct core *core) {
    if (core->config.tolerates_slowness) return;
    struct slowness *slowness = core->slowness;
    uint64_t elapsed = core->awake_time - slowness->last_tick;
    slowness->last_tick = core->awake_time;
    uint32_t candidates = 0;
    uint32_t suspects = 0;
    executors_each (executor, core) {
        struct pace *pace = pace_of(core, executor);
        if (executor->status == EXECUTOR_UP && pace->is_probed &&
            core->now - pace->probed_at >= PROMPT_ANSWER) {
            pace->stalled += elapsed;
            pace->last_trouble = slowness->last_stall = core->awake_time;
        }
        candidates += is_candidate(executor);
        suspects += is_candidate(executor) && (executor->slow || seems_slow(core, executor));
    }
    executors_each (executor, core)
        if (is_candidate(executor)) judge(core, executor, 2 * suspects <= candidates);
    if (candidates > 1) probe(core);
}

void slowness_refuse_late_replicas(struct core *core) {
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP && pace_of(core, executor)->probation)
            outbox_send(
                core, executor->peer,
                (struct message){.kind = MSG_REFUSE_REPLICAS, .last_task = attempts_last_id(core)});
}

/* A slow executor is better than none. */
void slowness_advance(struct core *core) {
    if (!core->slowness->any_is_slow || membership_usable(core)->count) return;
    core->slowness->any_is_slow = false;
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP && executor->slow) declare_recovered(core, executor);
}
