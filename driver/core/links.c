/* Two executors that cannot reach each other, though both reach the driver. Mostly a peer is
 * unreachable because it has died, so it is first asked whether it lives. If it does, and a second
 * try fails too, one of the two is benched: it gives up its blocks and gets no work for a while. */
#include "driver/core/parts.h"

/* After this long without a complaint, and between jobs, everybody gets another chance. */
#define BENCH_TIME (60 * SECOND)

void links_complain(struct core *core, struct slot *slot, const struct attempt *attempt,
                    const struct member *holder) {
    slot->state = SLOT_HELD;
    array_push(&core->complaints, (struct complaint){.slot = slot_name(slot),
                                                     .launched = attempt->launched,
                                                     .reporter = attempt->member->peer,
                                                     .holder = holder->peer,
                                                     .barrier = outbox_barrier(core, holder)});
}

static void bench(struct core *core, struct member *member, const struct member *other) {
    outbox_warn(
        core, 0,
        outbox_text(core,
                    "executors %u on %s and %u on %s cannot reach each other, so the first "
                    "gets no more work for now; check the network and firewall between them",
                    member->peer.executor, member->hello.host, other->peer.executor,
                    other->hello.host));
    member->benched = true;
    membership_changed(core);
    struct attempt *attempt;
    TAILQ_FOREACH (attempt, &member->attempts, link)
        if (attempt->slot) stages_reopen_slot(core, attempt->slot);
    directory_evacuate(core, member, &(struct note){0});
}

/* A bad network mostly affects a whole host. Counting those already benched keeps the choice on one
 * side of a broken link. */
static size_t host_suspicion(const struct core *core, const struct member *member) {
    size_t suspicion = 0;
    members_each (other, core)
        if (other->host == member->host) suspicion += other->complaints + other->benched;
    return suspicion;
}

/* One that has fallen out with several peers is the likelier cause. */
static bool is_likelier_cause(const struct core *core, const struct member *member,
                              const struct member *other) {
    if (member->host == other->host) return member->complaints > other->complaints;
    return host_suspicion(core, member) > host_suspicion(core, other);
}

static void uphold(struct core *core, const struct complaint *complaint) {
    struct member *reporter = membership_find(core, complaint->reporter);
    struct member *holder = membership_find(core, complaint->holder);
    if (!reporter || !holder || reporter == holder || reporter->benched || holder->benched) return;
    core->last_complaint = MAX(core->watched, 1);
    if (!reporter->complained) reporter->complained = core_moment(core);
    if (complaint->launched < reporter->complained) return;
    reporter->complaints++;
    holder->complaints++;
    if (is_likelier_cause(core, reporter, holder))
        bench(core, reporter, holder);
    else
        bench(core, holder, reporter);
}

static void unbench_all(struct core *core) {
    members_each (member, core) {
        member->benched = false;
        member->complained = 0;
        member->complaints = 0;
    }
    core->last_complaint = 0;
    membership_changed(core);
}

void links_tick(struct core *core) {
    bool rested = core->last_complaint && core->watched >= core->last_complaint + BENCH_TIME;
    if (rested && !core->jobs.count) unbench_all(core);
}

void links_advance(struct core *core) {
    for (size_t i = core->complaints.count; i-- > 0;) {
        struct complaint complaint = core->complaints.items[i];
        const struct member *holder = membership_find(core, complaint.holder);
        if (holder && holder->synced < complaint.barrier) continue;
        array_swap_remove(&core->complaints, i);
        uphold(core, &complaint);
        struct slot *slot = stages_find_slot(core, complaint.slot);
        if (slot && slot->state == SLOT_HELD) blame_retry(core, slot);
    }
    if (core->last_complaint && !core->workers.count) unbench_all(core);
}
