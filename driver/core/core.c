/* The step: hands an event to the part it concerns, then lets every part act on the new state. */
#include "driver/core/parts.h"

struct core *core_new(const struct core_config *config) {
    struct core *core = xcalloc(1, sizeof *core);
    core->config = *config;
    TAILQ_INIT(&core->stages);
    membership_init(core);
    scheduler_init(core);
    return core;
}

void core_free(struct core *core) {
    attempts_fini(core);
    lineage_fini(core);
    accumulators_fini(core);
    membership_fini(core);
    outbox_fini(core);
    map_fini(&core->stages_by_id);
    array_fini(&core->jobs);
    array_fini(&core->touched_stages);
    array_fini(&core->promises);
    array_fini(&core->scheduler.touched);
    array_fini(&core->repair.due);
    array_fini(&core->repair.active);
    array_fini(&core->repair.parked);
    array_fini(&core->purge.nodes);
    free(core);
}

static void receive_from_executor(struct core *core, struct member *sender,
                                  const struct message *message) {
    membership_heard(core, sender);
    switch (message->kind) {
    case MSG_TASK_ROWS: attempts_receive_rows(core, sender, message); break;
    case MSG_TASK_END: attempts_receive_end(core, sender, message); break;
    case MSG_BLOCK: directory_report(core, sender, message); break;
    case MSG_REPAIR_END: repair_ended(core, sender, &message->repair); break;
    case MSG_LOCATE_BLOCK: directory_locate_block(core, sender->peer, message); break;
    case MSG_LOCATE_MAPS: directory_locate_maps(core, sender->peer, message); break;
    case MSG_PLACE_BLOCK: placement_answer(core, sender, message); break;
    case MSG_BARRIER: sender->synced = message->request.token; break;
    default: break;
    }
}

static void receive(struct core *core, struct peer from, const struct message *message) {
    if (from.executor == 0 || from.executor > core->config.executor_count) return;
    struct member *sender = membership_find(core, from);
    if (message->kind == MSG_WARNING)
        outbox_warn(core, from.executor, outbox_payload_text(core, message->payload));
    if (sender)
        receive_from_executor(core, sender, message);
    else if (message->kind == MSG_HELLO)
        membership_hello(core, from, message);
    else if (message->kind == MSG_DIED)
        membership_died(core, from, message);
}

uint64_t core_tick_interval(const struct core *core) {
    return MAX(MIN(core->config.heartbeat_timeout / 8, 50 * MILLISECOND), MILLISECOND);
}

static void tick(struct core *core) {
    /* A late tick means that the driver was stopped or starved, and was not listening either. */
    core->watched += MIN(core->now - core->last_tick, 2 * core_tick_interval(core));
    core->last_tick = core->now;
    outbox_flush_notices(core);
    membership_tick(core);
    if (core->stopping) return;
    blame_expire(core);
    attempts_tick(core);
    links_tick(core);
    scheduler_tick(core);
}

static void handle(struct core *core, const struct event *event) {
    switch (event->kind) {
    case EVENT_MESSAGE: receive(core, event->peer, event->message); break;
    case EVENT_PROGRESS: membership_heard(core, membership_find(core, event->peer)); break;
    case EVENT_CLOSED: membership_closed(core, event->peer, event->reason); break;
    case EVENT_TICK: tick(core); break;
    case EVENT_DEFINE: lineage_define(core, event->node, event->encoded); break;
    case EVENT_RELEASE: lineage_release(core, event->id); break;
    case EVENT_SUBMIT: jobs_submit(core, event->submission); break;
    case EVENT_CANCEL: jobs_fail_all(core, "it was cancelled"); break;
    case EVENT_AWAIT_COPIES:
        core->repair.awaited = true;
        core->repair.barrier = outbox_barrier(core, NULL);
        break;
    case EVENT_STOP: membership_stop(core); break;
    }
}

static void advance(struct core *core) {
    links_advance(core);
    jobs_advance(core);
    do {
        stages_advance(core);
        purge_advance(core);
        scheduler_advance(core);
    } while (core->touched_stages.count);
    repair_advance(core);
}

struct commands core_step(struct core *core, const struct event *event, uint64_t now) {
    outbox_reset(core);
    core->now = MAX(core->now, now);
    handle(core, event);
    advance(core);
    return (struct commands){core->out.commands.items, core->out.commands.count};
}

bool core_has_heard_all(const struct core *core) {
    return outbox_barrier_passed(core, core->repair.barrier);
}
