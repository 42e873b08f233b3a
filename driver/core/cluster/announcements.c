#include "driver/core/cluster/announcements.h"

#include "driver/core/outbox.h"

struct announcement {
    struct message message;
    struct buffer payload;
};

struct announcements {
    ARRAY(struct announcement) unsent;
    uint64_t last_barrier;
    ARRAY(uint64_t) answered; /* by executor_index: the latest barrier that it has answered */
};

struct announcements *announcements_new(void) { return xcalloc(1, sizeof(struct announcements)); }

void announcements_free(struct announcements *announcements) {
    array_each (announcement, &announcements->unsent) buffer_fini(&announcement->payload);
    array_fini(&announcements->unsent);
    array_fini(&announcements->answered);
    free(announcements);
}

void announcements_add_executor(struct core *core) {
    array_push(&core->announcements->answered, 0);
}

void announcements_executor_arrived(struct core *core, const struct executor_state *executor) {
    barrier_receive_answer(core, executor, core->announcements->last_barrier);
}

void announcements_add(struct core *core, struct message message, struct buffer payload) {
    message.payload = buffer_bytes(&payload);
    array_push(&core->announcements->unsent, (struct announcement){message, payload});
}

void announcements_flush(struct core *core) {
    array_each (announcement, &core->announcements->unsent) {
        executors_each (executor, core)
            if (executor->status == EXECUTOR_UP)
                outbox_send(core, executor->peer, announcement->message);
        outbox_keep(core, announcement->payload);
    }
    core->announcements->unsent.count = 0;
}

uint64_t barrier_send(struct core *core, const struct executor_state *only) {
    uint64_t barrier = ++core->announcements->last_barrier;
    struct message message = {.kind = MSG_BARRIER, .barrier = barrier};
    if (only)
        outbox_send(core, only->peer, message);
    else
        announcements_add(core, message, (struct buffer){0});
    announcements_flush(core);
    return barrier;
}

void barrier_receive_answer(struct core *core, const struct executor_state *sender,
                            uint64_t barrier) {
    core->announcements->answered.items[executor_index(sender)] = barrier;
}

bool barrier_answered_by(const struct core *core, const struct executor_state *executor,
                         uint64_t barrier) {
    return core->announcements->answered.items[executor_index(executor)] >= barrier;
}

bool barrier_answered_by_all(const struct core *core, uint64_t barrier) {
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP && !barrier_answered_by(core, executor, barrier))
            return false;
    return true;
}

bool barrier_answered_by_prompt(const struct core *core, uint64_t barrier) {
    executors_each (executor, core)
        if (executor->status == EXECUTOR_UP && !executor->slow &&
            !barrier_answered_by(core, executor, barrier))
            return false;
    return true;
}
