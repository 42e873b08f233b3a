/* Whose fault a failure or a death is. The link to a dead executor closes before its supervisor
 * can say why, so its tasks start again at once and an inquest settles the blame afterwards. */
#include "driver/core/parts.h"

/* The least time a supervisor gets to explain a loss. */
#define LEAST_INQUEST (2 * SECOND)
/* An executor that lived this long does not "keep dying". */
#define LONG_LIFE (60 * SECOND)

struct inquest *blame_open(struct core *core, struct peer peer) {
    uint64_t deadline = core->watched + MAX(core->config.heartbeat_timeout, LEAST_INQUEST);
    struct member *member = &core->members[peer.executor];
    if (core->watched - member->up_since >= LONG_LIFE) member->strikes = 0;
    array_push(&core->inquests, (struct inquest){.peer = peer, .deadline = deadline});
    return &array_last(&core->inquests);
}

static bool may_be_out_of_attempts(const struct slot *slot) {
    return slot->inquests && (slot->failures + slot->inquests >= MAX_FAILURES ||
                              slot->deaths + slot->inquests >= MAX_DEATHS);
}

void blame_retry(struct core *core, struct slot *slot) {
    if (may_be_out_of_attempts(slot))
        slot->state = SLOT_HELD;
    else
        stages_reopen_slot(core, slot);
}

void blame_task(struct core *core, struct slot *slot, uint32_t culprit, const char *reason) {
    if (++slot->failures < MAX_FAILURES) return;
    const struct dataset *dataset = lineage_find(core, culprit);
    if (dataset)
        stages_fail(core, slot->stage,
                    "the task for partition %u failed %d times, last by a crash in %s: %s",
                    slot_partition(slot), MAX_FAILURES, node_describe(dataset->node).text, reason);
    else
        stages_fail(core, slot->stage, "the task for partition %u failed %d times: %s",
                    slot_partition(slot), MAX_FAILURES, reason);
}

static void forget_strikes(struct core *core) {
    members_each (member, core) member->strikes = 0;
}

/* True if the task has been at so many deaths that it must be their cause. */
static bool count_death(struct core *core, struct slot *slot, const char *reason) {
    if (++slot->deaths < MAX_DEATHS) return false;
    stages_fail(
        core, slot->stage,
        "%d executors were lost while running the task for partition %u of %s, the last "
        "because %s; if the system is out of memory, lower RDD_MEMORY or use more partitions",
        MAX_DEATHS, slot_partition(slot), node_describe(slot->stage->dataset->node).text, reason);
    return true;
}

void blame_strike(struct core *core, struct member *member, uint32_t strikes, const char *reason) {
    member->strikes += strikes;
    if (member->strikes < MAX_STRIKES || member->state == MEMBER_GONE) return;
    membership_retire(
        core, member,
        outbox_text(core, "it kept dying with no task to blame, last because %s", reason));
}

void blame_pardon(struct core *core) {
    array_each (worker, &core->workers)
        if ((*worker)->has_worked) (*worker)->strikes = 0;
}

static void close_inquest(struct core *core, size_t index, const struct died *died,
                          const char *reason) {
    struct inquest inquest = core->inquests.items[index];
    array_swap_remove(&core->inquests, index);
    bool crashed = died && died->task;
    bool explained = crashed;
    array_each (casualty, &inquest.casualties) {
        struct slot *slot = stages_find_slot(core, casualty->slot);
        if (!slot) continue;
        bool was_held = slot->state == SLOT_HELD && may_be_out_of_attempts(slot);
        slot->inquests--;
        if (crashed && casualty->task == died->task)
            blame_task(core, slot, died->node ? died->node : slot->stage->dataset->node->id,
                       reason);
        if (!crashed && casualty->had_started) explained |= count_death(core, slot, reason);
        if (was_held) blame_retry(core, slot);
    }
    array_fini(&inquest.casualties);
    if (!explained) blame_strike(core, &core->members[inquest.peer.executor], 1, reason);
    if (explained && !crashed) forget_strikes(core);
}

void blame_close(struct core *core, struct peer peer, const struct died *died, const char *reason) {
    for (size_t i = 0; i < core->inquests.count; i++) {
        if (!peer_equal(core->inquests.items[i].peer, peer)) continue;
        close_inquest(core, i, died, reason);
        return;
    }
}

void blame_expire(struct core *core) {
    for (size_t i = core->inquests.count; i-- > 0;) {
        const struct inquest *inquest = &core->inquests.items[i];
        const struct member *member = &core->members[inquest->peer.executor];
        if (!member->supervised || core->watched >= inquest->deadline)
            close_inquest(core, i, NULL, outbox_text(core, "%s", member->exit_reason));
    }
}
