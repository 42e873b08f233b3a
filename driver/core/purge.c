/* Removes blocks whose copies must never be read again.
 *
 * An executor reads its own copy without asking the driver, and a cancelled task may still store
 * one. So nothing new starts while those tasks drain, then every executor drops the blocks, and a
 * barrier flushes out the reports that were on their way. */
#include "driver/core/parts.h"

void purge_block(struct core *core, struct dataset *dataset, uint32_t partition) {
    directory_forget_copies(core, dataset, partition);
    dataset->blocks[partition].purging = true;
    if (!dataset->purging) array_push(&core->purge.nodes, dataset->node->id);
    dataset->purging = true;
    core->purge.barrier = 0;
}

static void drop_everywhere(struct core *core, struct block_id block) {
    outbox_notice(core, (struct message){.kind = MSG_DROP, .request.block = block},
                  (struct buffer){0});
}

static void send_drops(struct core *core, const struct dataset *dataset) {
    const struct node *node = dataset->node;
    uint32_t marked = 0;
    for (uint32_t i = 0; i < node->partitions; i++) marked += dataset->blocks[i].purging;
    if (marked == node->partitions) {
        drop_everywhere(core, (struct block_id){node->id, ALL_PARTITIONS});
        return;
    }
    for (uint32_t i = 0; i < node->partitions; i++)
        if (dataset->blocks[i].purging) drop_everywhere(core, (struct block_id){node->id, i});
}

static void finish(struct core *core) {
    while (core->purge.nodes.count) {
        struct dataset *dataset = lineage_find(core, array_pop(&core->purge.nodes));
        if (!dataset) continue;
        dataset->purging = false;
        for (uint32_t i = 0; dataset->blocks && i < dataset->node->partitions; i++)
            dataset->blocks[i].purging = false;
    }
}

void purge_advance(struct core *core) {
    if (!purge_is_active(core)) return;
    if (purge_is_draining(core)) {
        if (core->abandoned || core->repair.active.count) return;
        array_each (id, &core->purge.nodes) {
            const struct dataset *dataset = lineage_find(core, *id);
            if (dataset && dataset->blocks) send_drops(core, dataset);
        }
        core->purge.barrier = outbox_barrier(core, NULL);
    }
    if (outbox_barrier_passed(core, core->purge.barrier)) finish(core);
}
