#include "driver/core/cluster/draining.h"

#include "driver/core/blocks/moves.h"
#include "driver/core/blocks/repair.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"

struct drain {
    struct executor_state *executor;
    uint64_t barrier; /* sent once it seemed to have nothing left, or 0 */
    uint32_t lost;    /* the blocks and map outputs that would go with it, as last counted */
};

/* A request to drain a host, which is answered when none of its executors is draining. */
struct host_request {
    struct peer from;
    uint32_t host; /* 0 if no executor has that host name */
    struct drained answer;
};

struct draining {
    ARRAY(struct drain) drains;
    ARRAY(struct host_request) requests;
};

struct draining *draining_new(void) { return xcalloc(1, sizeof(struct draining)); }

void draining_free(struct draining *draining) {
    array_fini(&draining->drains);
    array_fini(&draining->requests);
    free(draining);
}

static void begin_drain(struct core *core, struct executor_state *executor) {
    if (executor->draining || executor->status == EXECUTOR_GONE) return;
    membership_begin_drain(core, executor);
    moves_evacuate(core, executor);
    struct drain drain = {.executor = executor, .lost = moves_count_unmoved(core, executor)};
    array_push(&core->draining->drains, drain);
}

/* True if the host has executors, and no other host has one that is staying. */
static bool is_last_host(const struct core *core, const char *host) {
    bool found = false;
    executors_each (executor, core) {
        if (executor->status == EXECUTOR_GONE || executor->draining) continue;
        if (strcmp(executor->hello.host, host) != 0) return false;
        found = true;
    }
    return found;
}

void draining_receive_request(struct core *core, struct peer from, const struct message *message) {
    if (core->stopping) return;
    if (message->payload.size == 0) {
        struct executor_state *own = membership_executor(core, from.executor);
        if (own) begin_drain(core, own);
        return;
    }
    const char *host = outbox_payload_text(core, message->payload);
    if (is_last_host(core, host)) {
        /* Every later action would fail. The command is turned away as an unfit joiner is. */
        const char *reason = "it has the job's last executors; add a host with `rdd join` first";
        outbox_send(core, from, (struct message){.kind = MSG_RETIRE, .payload = rdd_text(reason)});
        return;
    }
    struct host_request request = {.from = from};
    executors_each (executor, core) {
        if (executor->status == EXECUTOR_GONE || strcmp(executor->hello.host, host) != 0) continue;
        request.host = executor->host;
        request.answer.executors++;
        begin_drain(core, executor);
    }
    array_push(&core->draining->requests, request);
}

/* An executor that is restarting may have room for what the others refused, so it is waited for. */
static bool has_nothing_left_to_do(const struct core *core, const struct executor_state *executor) {
    return attempts_count_wanted_on(core, executor) == 0 && repairs_are_idle(core) &&
           !moves_have_old_readers(core) &&
           !(membership_expects_any(core) && moves_count_unmoved(core, executor));
}

static void finish(struct core *core, struct drain *drain) {
    struct executor_state *executor = drain->executor;
    drain->lost = moves_count_unmoved(core, executor);
    if (drain->lost)
        outbox_warn(core, executor->peer.executor,
                    outbox_text(core,
                                "no other executor could take %u of its blocks and map outputs "
                                "when it was drained; they will be computed again if needed",
                                drain->lost));
    directory_remove_executor(core, executor);
    membership_end_drain(core, executor);
}

void draining_tick(struct core *core) {
    array_each (drain, &core->draining->drains) {
        struct executor_state *executor = drain->executor;
        if (executor->status != EXECUTOR_UP || executor->drained) continue;
        if (!has_nothing_left_to_do(core, executor)) {
            drain->barrier = 0;
        } else if (!drain->barrier) {
            drain->barrier = barrier_send(core, executor);
        } else if (barrier_answered_by(core, executor, drain->barrier)) {
            finish(core, drain);
        }
    }
}

static void retire(struct core *core, struct drain drain) {
    struct executor_state *executor = drain.executor;
    membership_retire(core, executor,
                      executor->drained ? "it was drained" : "it was lost while draining");
    array_each (request, &core->draining->requests)
        if (request->host == executor->host) request->answer.lost += drain.lost;
}

static bool is_draining_host(const struct draining *draining, uint32_t host) {
    array_each (drain, &draining->drains)
        if (drain->executor->host == host) return true;
    return false;
}

void draining_advance(struct core *core) {
    struct draining *draining = core->draining;
    for (size_t i = draining->drains.count; i-- > 0;) {
        struct drain drain = draining->drains.items[i];
        if (drain.executor->status == EXECUTOR_UP) continue;
        array_swap_remove(&draining->drains, i);
        retire(core, drain);
    }
    for (size_t i = draining->requests.count; i-- > 0;) {
        struct host_request request = draining->requests.items[i];
        if (request.host && is_draining_host(draining, request.host)) continue;
        array_swap_remove(&draining->requests, i);
        outbox_send(core, request.from,
                    (struct message){.kind = MSG_DRAINED, .drained = request.answer});
    }
}
