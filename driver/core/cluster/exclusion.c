#include "driver/core/cluster/exclusion.h"

#include "driver/core/blocks/directory.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/cluster/failures.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/jobs.h"

#define EXCLUSION_TIME (60 * SECOND)

/* A task on `reporter` could not reach `holder`, which has been sent `barrier`. */
struct fetch_failure {
    struct task_key task;
    sequence_number launched; /* of the attempt that failed */
    struct peer reporter;
    struct peer holder;
    uint64_t barrier;
};

struct fetch_record {
    sequence_number first_failure; /* when it first failed to reach a live executor, or 0 */
    uint32_t failures;             /* repeated ones, as the reporter or as the holder */
};

struct exclusion {
    ARRAY(struct fetch_failure) pending;
    ARRAY(struct fetch_record) records; /* by executor_index */
    uint64_t last_failure;              /* in awake time, or 0 if there has been none */
};

struct exclusion *exclusion_new(void) { return xcalloc(1, sizeof(struct exclusion)); }

void exclusion_free(struct exclusion *exclusion) {
    array_fini(&exclusion->pending);
    array_fini(&exclusion->records);
    free(exclusion);
}

void exclusion_add_executor(struct core *core) {
    array_push(&core->exclusion->records, (struct fetch_record){0});
}

static struct fetch_record *record_of(const struct core *core,
                                      const struct executor_state *executor) {
    return &core->exclusion->records.items[executor_index(executor)];
}

void exclusion_report_fetch_failure(struct core *core, struct task_state *task,
                                    const struct attempt *attempt,
                                    const struct executor_state *holder) {
    task->status = TASK_HELD;
    struct fetch_failure failure = {.task = task_key(task),
                                    .launched = attempt->launched,
                                    .reporter = attempt->executor->peer,
                                    .holder = holder->peer,
                                    .barrier = barrier_send(core, holder)};
    array_push(&core->exclusion->pending, failure);
}

bool exclusion_holds_task(const struct core *core, const struct task_state *task) {
    array_each (failure, &core->exclusion->pending)
        if (stages_find_task(core, failure->task) == task) return true;
    return false;
}

static void exclude(struct core *core, struct executor_state *executor,
                    const struct executor_state *other) {
    outbox_warn(
        core, 0,
        outbox_text(core,
                    "executors %u on %s and %u on %s cannot reach each other, so the first "
                    "gets no more work for now; check the network and firewall between them",
                    executor->peer.executor, executor->hello.host, other->peer.executor,
                    other->hello.host));
    membership_exclude(core, executor);
    attempts_take_back_all(core, executor);
    directory_remove_executor(core, executor);
}

/* A bad network mostly affects a whole host. Counting the executors that are already excluded keeps
 * later exclusions on the same side of a broken link. */
static size_t failures_on_host(const struct core *core, uint32_t host) {
    size_t count = 0;
    executors_each (executor, core)
        if (executor->host == host)
            count += record_of(core, executor)->failures + executor->excluded;
    return count;
}

/* The one that has had trouble with more peers is the likelier cause. */
static bool is_likelier_cause(const struct core *core, const struct executor_state *executor,
                              const struct executor_state *other) {
    if (executor->host == other->host)
        return record_of(core, executor)->failures > record_of(core, other)->failures;
    return failures_on_host(core, executor->host) > failures_on_host(core, other->host);
}

static void count_fetch_failure(struct core *core, const struct fetch_failure *failure) {
    struct executor_state *reporter = membership_find(core, failure->reporter);
    struct executor_state *holder = membership_find(core, failure->holder);
    if (!reporter || !holder || reporter == holder || reporter->excluded || holder->excluded)
        return;
    core->exclusion->last_failure = MAX(core->awake_time, 1);
    struct fetch_record *record = record_of(core, reporter);
    if (!record->first_failure) record->first_failure = core_next_sequence(core);
    /* Only an attempt that began after the first failure shows that the trouble lasts. */
    if (failure->launched < record->first_failure) return;
    record->failures++;
    record_of(core, holder)->failures++;
    /* A slow executor may miss probes of its own, so its peer does not pay for that. */
    if (reporter->slow || (!holder->slow && is_likelier_cause(core, reporter, holder)))
        exclude(core, reporter, holder);
    else
        exclude(core, holder, reporter);
}

static void end_exclusions(struct core *core) {
    array_each (record, &core->exclusion->records) *record = (struct fetch_record){0};
    core->exclusion->last_failure = 0;
    membership_end_exclusions(core);
}

void exclusion_tick(struct core *core) {
    uint64_t last = core->exclusion->last_failure;
    bool expired = last && core->awake_time >= last + EXCLUSION_TIME;
    if (expired && !jobs_running(core)->count) end_exclusions(core);
}

void exclusion_advance(struct core *core) {
    struct exclusion *exclusion = core->exclusion;
    for (size_t i = exclusion->pending.count; i-- > 0;) {
        struct fetch_failure failure = exclusion->pending.items[i];
        const struct executor_state *holder = membership_find(core, failure.holder);
        if (holder && !barrier_answered_by(core, holder, failure.barrier)) continue;
        array_swap_remove(&exclusion->pending, i);
        count_fetch_failure(core, &failure);
        struct task_state *task = stages_find_task(core, failure.task);
        if (task && task->status == TASK_HELD) failures_retry_task(core, task);
    }
    /* An excluded executor is better than none. */
    if (exclusion->last_failure && !membership_usable(core)->count) end_exclusions(core);
}
