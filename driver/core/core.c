/* The step: hands an event to the module that it concerns, then lets every module act on the new
 * state. */
#include "driver/core/accumulators.h"
#include "driver/core/blocks/claims.h"
#include "driver/core/blocks/map_list.h"
#include "driver/core/blocks/moves.h"
#include "driver/core/blocks/node_delivery.h"
#include "driver/core/blocks/placement.h"
#include "driver/core/blocks/purge.h"
#include "driver/core/blocks/repair.h"
#include "driver/core/blocks/retention.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/cluster/draining.h"
#include "driver/core/cluster/exclusion.h"
#include "driver/core/cluster/failures.h"
#include "driver/core/cluster/slowness.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"
#include "driver/core/scheduler/jobs.h"
#include "driver/core/scheduler/queues.h"
#include "driver/core/scheduler/speculation.h"

struct core *core_new(const struct core_config *config) {
    struct core *core = xmalloc(sizeof *core);
    *core = (struct core){.config = *config,
                          .outbox = outbox_new(),
                          .accumulators = accumulators_new(),
                          .membership = membership_new(),
                          .announcements = announcements_new(),
                          .failures = failures_new(),
                          .exclusion = exclusion_new(),
                          .slowness = slowness_new(),
                          .draining = draining_new(),
                          .lineage = lineage_new(),
                          .directory = directory_new(),
                          .claims = claims_new(),
                          .placement = placement_new(),
                          .repairs = repairs_new(),
                          .moves = moves_new(),
                          .purge = purge_new(),
                          .retention = retention_new(),
                          .jobs = jobs_new(),
                          .stages = stages_new(),
                          .queues = queues_new(),
                          .attempts = attempts_new(),
                          .speculation = speculation_new()};
    membership_expect_initial(core);
    return core;
}

void core_free(struct core *core) {
    speculation_free(core->speculation);
    attempts_free(core->attempts);
    queues_free(core->queues);
    stages_free(core->stages);
    jobs_free(core->jobs);
    retention_free(core->retention);
    purge_free(core->purge);
    moves_free(core->moves);
    repairs_free(core->repairs);
    placement_free(core->placement);
    claims_free(core->claims);
    directory_free(core->directory);
    lineage_free(core->lineage);
    draining_free(core->draining);
    slowness_free(core->slowness);
    exclusion_free(core->exclusion);
    failures_free(core->failures);
    announcements_free(core->announcements);
    membership_free(core->membership);
    accumulators_free(core->accumulators);
    outbox_free(core->outbox);
    free(core);
}

static void receive_from_executor(struct core *core, struct executor_state *sender,
                                  const struct message *message) {
    membership_heard(core, sender);
    switch (message->kind) {
    case MSG_TASK_ROWS: attempts_receive_rows(core, sender, message); break;
    case MSG_TASK_END: attempts_receive_end(core, sender, message); break;
    case MSG_BLOCK:
        directory_receive_report(core, sender, message);
        claims_receive_report(core, sender->peer, &message->block);
        retention_receive_report(core, &message->block);
        break;
    case MSG_DISK_FAILED: directory_receive_disk_failure(core, sender, message); break;
    case MSG_REPAIR_END: repairs_receive_end(core, sender, &message->repair); break;
    case MSG_LOCATE_BLOCK: claims_locate_block(core, sender->peer, message); break;
    case MSG_LOCATE_MAPS: map_list_answer(core, sender->peer, message); break;
    case MSG_PLACE_BLOCK: placement_answer(core, sender, message); break;
    case MSG_FETCH_NODE: node_delivery_answer_fetch(core, sender, message); break;
    case MSG_BARRIER: barrier_receive_answer(core, sender, message->barrier); break;
    default: break;
    }
}

/* An incarnation that has been given up may still have messages on their way. Only its warnings
 * are of any use. */
static void receive(struct core *core, struct peer from, const struct message *message) {
    bool asks_for_own_drain = message->kind == MSG_DRAIN && message->payload.size == 0;
    if (message->kind == MSG_HELLO || message->kind == MSG_DIED || asks_for_own_drain)
        membership_add_joiner(core, from.executor);
    if (message->kind == MSG_DRAIN) draining_receive_request(core, from, message);
    if (!membership_executor(core, from.executor)) return;
    struct executor_state *sender = membership_find(core, from);
    if (message->kind == MSG_WARNING)
        outbox_warn(core, from.executor, outbox_payload_text(core, message->payload));
    if (sender)
        receive_from_executor(core, sender, message);
    else if (message->kind == MSG_HELLO)
        membership_receive_hello(core, from, message);
    else if (message->kind == MSG_DIED)
        membership_receive_death(core, from, message);
}

uint64_t core_tick_interval(const struct core *core) {
    return MAX(MIN(core->config.heartbeat_timeout / 8, 50 * MILLISECOND), MILLISECOND);
}

static void tick(struct core *core) {
    /* A late tick means that the driver was stopped or starved, and was not listening either. */
    core->awake_time += MIN(core->now - core->last_tick, 2 * core_tick_interval(core));
    core->last_tick = core->now;
    announcements_flush(core);
    membership_tick(core);
    if (core->stopping) return;
    failures_tick(core);
    attempts_tick(core);
    exclusion_tick(core);
    queues_tick(core);
    slowness_tick(core);
    speculation_tick(core);
    moves_tick(core);
    draining_tick(core);
}

static void handle(struct core *core, const struct event *event) {
    switch (event->kind) {
    case EVENT_MESSAGE: receive(core, event->peer, event->message); break;
    case EVENT_PROGRESS: membership_heard(core, membership_find(core, event->peer)); break;
    case EVENT_CLOSED: membership_link_closed(core, event->peer, event->reason); break;
    case EVENT_TICK: tick(core); break;
    case EVENT_DEFINE: lineage_define(core, event->node, event->encoded); break;
    case EVENT_RELEASE: lineage_release(core, event->id); break;
    case EVENT_SUBMIT: jobs_submit(core, event->submission); break;
    case EVENT_CANCEL: jobs_fail_all(core, "it was cancelled"); break;
    case EVENT_AWAIT_COPIES: repairs_await(core); break;
    case EVENT_STOP:
        directory_report_disk_failures(core);
        membership_stop(core);
        break;
    }
}

static void advance(struct core *core) {
    exclusion_advance(core);
    draining_advance(core);
    slowness_advance(core);
    jobs_advance(core);
    do {
        stages_advance(core);
        purge_advance(core);
        queues_advance(core);
    } while (stages_have_changes(core));
    speculation_advance(core);
    retention_advance(core);
    claims_advance(core);
    repairs_advance(core);
}

struct commands core_step(struct core *core, const struct event *event, uint64_t now) {
    outbox_reset(core->outbox);
    core->steps++;
    core->now = MAX(core->now, now);
    handle(core, event);
    advance(core);
    return outbox_commands(core->outbox);
}
