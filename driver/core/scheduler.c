/* Which task runs where, and when. A task that reads a cached block is queued for a holder, one
 * that fills the cache for the next executor in a fixed ring, and any other for whichever is free.
 * The work per task does not depend on how many tasks or executors there are. */
#include "driver/core/parts.h"

/* Tasks sent beyond an executor's threads, so that no thread waits for a round trip. */
enum { LEAST_AHEAD = 4 };
/* Below this, the round trip costs more than a poor balance at the stage's end. */
#define SHORT_TASK MILLISECOND
/* How long threads stay idle before they take tasks that were meant for another executor. */
#define LOCALITY_WAIT (3 * SECOND)

void scheduler_init(struct core *core) {
    TAILQ_INIT(&core->scheduler.anywhere.slots);
    TAILQ_INIT(&core->scheduler.idle);
    members_each (member, core) TAILQ_INIT(&member->queue.slots);
}

static void set_idle(struct core *core, struct member *member, bool idle) {
    if (idle && !member->idle) TAILQ_INSERT_TAIL(&core->scheduler.idle, member, idle_link);
    if (!idle && member->idle) TAILQ_REMOVE(&core->scheduler.idle, member, idle_link);
    member->idle = idle;
}

static void update_idle(struct core *core, struct member *member) {
    set_idle(core, member, member_works(member) && member->running < member->hello.threads);
}

void scheduler_touch(struct core *core, struct member *member) {
    update_idle(core, member);
    if (!member->touched) array_push(&core->scheduler.touched, member);
    member->touched = true;
}

/* ---- Queues ---- */

enum queue_end { BACK, FRONT };

/* `member` is NULL for any. */
static void enqueue(struct core *core, struct slot *slot, struct member *member,
                    enum queue_end end) {
    slot->state = SLOT_QUEUED;
    slot->queue = member ? &member->queue : &core->scheduler.anywhere;
    slot->queue->count++;
    if (end == FRONT)
        TAILQ_INSERT_HEAD(&slot->queue->slots, slot, link);
    else
        TAILQ_INSERT_TAIL(&slot->queue->slots, slot, link);
    if (!member) return;
    core->scheduler.pinned++;
    scheduler_touch(core, member);
}

static void dequeue(struct core *core, struct slot *slot) {
    TAILQ_REMOVE(&slot->queue->slots, slot, link);
    slot->queue->count--;
    core->scheduler.pinned -= slot->queue != &core->scheduler.anywhere;
    slot->queue = NULL;
    slot->state = SLOT_WAITING;
}

/* ---- Choosing an executor ---- */

static bool is_shunned(const struct stage *stage, const struct member *member) {
    array_each (executor, &stage->shunned)
        if (*executor == member->peer.executor) return true;
    return false;
}

bool scheduler_shun(struct core *core, struct stage *stage, uint32_t executor) {
    if (!is_shunned(stage, &core->members[executor])) {
        array_push(&stage->shunned, executor);
        scheduler_remove_stage(core, stage);
        if (stage->ready) scheduler_add_stage(core, stage);
    }
    array_each (worker, &core->workers)
        if (!is_shunned(stage, *worker)) return true;
    return false;
}

static bool is_less_busy(const struct member *a, const struct member *b) {
    return (a->queue.count + a->running) * b->hello.threads <
           (b->queue.count + b->running) * a->hello.threads;
}

static struct member *least_busy_holder(const struct core *core, const struct stage *stage,
                                        const struct block_entry *entry) {
    struct member *best = NULL;
    for (uint32_t i = 0; entry && i < entry->copy_count; i++) {
        struct member *holder = &core->members[entry->copies[i].at.executor];
        if (!member_works(holder) || is_shunned(stage, holder)) continue;
        if (!best || is_less_busy(holder, best)) best = holder;
    }
    return best;
}

static struct member *from_ring(const struct core *core, const struct slot *slot, size_t turn) {
    struct member *fallback = NULL;
    for (size_t i = 0; i < core->ring.count; i++) {
        struct member *member = core->ring.items[(turn + i) % core->ring.count];
        if (is_shunned(slot->stage, member)) continue;
        if (member->peer.executor != slot->avoid) return member;
        fallback = member;
    }
    return fallback;
}

struct locality {
    struct slot *slot;
    const struct block_entry *input;
    bool recomputes;
};

static struct locality locate(struct core *core, struct slot *slot) {
    struct locality locality = {.slot = slot};
    struct block_id block = {slot->stage->dataset->node->id, slot_partition(slot)};
    if (slot->stage->reads_cache)
        locality.input = lineage_cached_input(core, block, &locality.recomputes);
    return locality;
}

static void place(struct core *core, struct locality locality, enum queue_end end) {
    struct slot *slot = locality.slot;
    struct stage *stage = slot->stage;
    struct member *member = least_busy_holder(core, stage, locality.input);
    if (!member && (stage->fills_cache || slot->avoid || stage->shunned.count)) {
        /* A first computation goes by its partition, so that equal partitions of different RDDs
         * meet. Lost ones all had the same place in the ring, so they take turns instead. */
        bool first = !locality.recomputes && !slot->avoid && !stage->shunned.count;
        member = from_ring(core, slot, first ? slot_partition(slot) : stage->spread++);
    }
    enqueue(core, slot, member, end);
}

void scheduler_add_stage(struct core *core, struct stage *stage) {
    /* Tasks with a choice of holders come last, to even out what the others left. */
    ARRAY(struct locality) flexible = {0};
    for (uint32_t i = 0; i < stage->slot_count; i++) {
        if (stage->slots[i].state != SLOT_WAITING) continue;
        struct locality locality = locate(core, &stage->slots[i]);
        if (locality.input && locality.input->copy_count > 1)
            array_push(&flexible, locality);
        else
            place(core, locality, BACK);
    }
    array_each (locality, &flexible) place(core, *locality, BACK);
    array_fini(&flexible);
}

void scheduler_remove_stage(struct core *core, struct stage *stage) {
    for (uint32_t i = 0; stage->remaining && i < stage->slot_count; i++)
        if (stage->slots[i].state == SLOT_QUEUED) dequeue(core, &stage->slots[i]);
}

void scheduler_retry(struct core *core, struct slot *slot) {
    place(core, locate(core, slot), FRONT);
}

void scheduler_workers_changed(struct core *core) {
    members_each (member, core) update_idle(core, member);
    /* stages_advance then places their tasks afresh. */
    struct stage *stage;
    TAILQ_FOREACH (stage, &core->stages, link) {
        if (!stage->ready) continue;
        scheduler_remove_stage(core, stage);
        stage->ready = false;
        stages_touch(core, stage);
    }
}

/* ---- Sending ---- */

static void run(struct core *core, struct slot *slot, struct member *member) {
    dequeue(core, slot);
    const struct stage *stage = slot->stage;
    /* An attempt that was given up may have left its map output after all. */
    if (!stage->job && stage->dataset->blocks[slot_partition(slot)].copy_count) {
        stages_finish_slot(core, slot);
        return;
    }
    attempts_launch(core, slot, member);
    set_idle(core, member, false); /* to the back of the line */
    update_idle(core, member);
}

static bool has_room(const struct member *member) {
    uint32_t threads = member->hello.threads;
    return member_works(member) && member->running < threads + MAX(threads, LEAST_AHEAD);
}

/* A task sent ahead is stuck behind the others there, even if another executor falls idle. */
static bool may_send_ahead(const struct core *core, const struct member *member,
                           const struct stage *stage) {
    if (stage->succeeded && stage->task_time / stage->succeeded < SHORT_TASK) return true;
    if (core->workers.count == 1) return true;
    return member->running == member->hello.threads &&
           core->scheduler.anywhere.count > 2 * core->ring.count;
}

static void steal(struct core *core) {
    uint32_t *victim = &core->scheduler.victim;
    for (size_t passed = 0; passed < core->workers.count && core->scheduler.pinned;) {
        struct member *thief = TAILQ_FIRST(&core->scheduler.idle);
        if (!thief) return;
        struct member *owner = core->workers.items[++*victim % core->workers.count];
        struct slot *slot = TAILQ_LAST(&owner->queue.slots, slot_list);
        passed++;
        if (!slot || slot->avoid == thief->peer.executor || is_shunned(slot->stage, thief))
            continue;
        run(core, slot, thief);
        passed = 0;
    }
}

void scheduler_tick(struct core *core) {
    if (!core->scheduler.pinned || TAILQ_EMPTY(&core->scheduler.idle))
        core->scheduler.balanced_at = core->watched;
    core->scheduler.stealing |= core->watched - core->scheduler.balanced_at >= LOCALITY_WAIT;
}

void scheduler_advance(struct core *core) {
    if (purge_is_active(core)) return;
    struct slot_list *anywhere = &core->scheduler.anywhere.slots;
    array_each (touched, &core->scheduler.touched) {
        struct member *member = *touched;
        while (member->queue.count && has_room(member))
            run(core, TAILQ_FIRST(&member->queue.slots), member);
    }
    while (!TAILQ_EMPTY(anywhere) && !TAILQ_EMPTY(&core->scheduler.idle)) {
        struct member *member = TAILQ_FIRST(&core->scheduler.idle);
        run(core, TAILQ_FIRST(anywhere), member);
        scheduler_touch(core, member);
    }
    while (core->scheduler.touched.count) {
        struct member *member = array_pop(&core->scheduler.touched);
        member->touched = false;
        while (!TAILQ_EMPTY(anywhere) && has_room(member) &&
               may_send_ahead(core, member, TAILQ_FIRST(anywhere)->stage))
            run(core, TAILQ_FIRST(anywhere), member);
    }
    if (core->scheduler.stealing) steal(core);
    if (core->scheduler.pinned) return;
    core->scheduler.stealing = false;
    core->scheduler.balanced_at = core->watched;
}
