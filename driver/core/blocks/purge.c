#include "driver/core/blocks/purge.h"

#include "driver/core/blocks/directory.h"
#include "driver/core/blocks/repair.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/cluster/slowness.h"
#include "driver/core/scheduler/attempts.h"

struct purge {
    ARRAY(uint32_t) nodes; /* that have blocks being purged */
    uint64_t barrier;      /* that follows the drops, or 0 if they are yet to be sent */
};

struct purge *purge_new(void) { return xcalloc(1, sizeof(struct purge)); }

void purge_free(struct purge *purge) {
    array_fini(&purge->nodes);
    free(purge);
}

bool purge_is_active(const struct core *core) { return core->purge->nodes.count > 0; }

bool purge_awaits_writers(const struct core *core) {
    return purge_is_active(core) && !core->purge->barrier;
}

void purge_block(struct core *core, struct rdd_state *state, uint32_t partition) {
    directory_forget_copies(core, state, partition);
    state->blocks[partition].purging = true;
    if (!state->purging) array_push(&core->purge->nodes, state->node->id);
    state->purging = true;
    core->purge->barrier = 0;
}

static void drop_everywhere(struct core *core, struct block_id block) {
    announcements_add(core, (struct message){.kind = MSG_DROP, .block_id = block},
                      (struct buffer){0});
}

static void send_drops(struct core *core, const struct rdd_state *state) {
    const struct node *node = state->node;
    uint32_t marked = 0;
    for (uint32_t i = 0; i < node->partitions; i++) marked += state->blocks[i].purging;
    if (marked == node->partitions) {
        drop_everywhere(core, (struct block_id){node->id, ALL_PARTITIONS});
        return;
    }
    for (uint32_t i = 0; i < node->partitions; i++)
        if (state->blocks[i].purging) drop_everywhere(core, (struct block_id){node->id, i});
}

static void finish(struct core *core) {
    while (core->purge->nodes.count) {
        struct rdd_state *state = lineage_find(core, array_pop(&core->purge->nodes));
        if (!state) continue;
        state->purging = false;
        for (uint32_t i = 0; state->blocks && i < state->node->partitions; i++)
            state->blocks[i].purging = false;
    }
}

void purge_advance(struct core *core) {
    if (!purge_is_active(core)) return;
    if (purge_awaits_writers(core)) {
        if (attempts_count_cancelled(core) || repairs_are_running(core)) return;
        slowness_refuse_late_replicas(core);
        array_each (id, &core->purge->nodes) {
            const struct rdd_state *state = lineage_find(core, *id);
            if (state && state->blocks) send_drops(core, state);
        }
        core->purge->barrier = barrier_send(core, NULL);
    }
    if (barrier_answered_by_all(core, core->purge->barrier)) finish(core);
}
