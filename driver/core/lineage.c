/* The graph of defined nodes, and walks over it. No walk recurses, since lineage may be any depth.
 */
#include "driver/core/parts.h"

/* A released node with less data than this may stay on the executors until the next message. */
#define SMALL_NODE_BYTES (64 * KIB)

struct dataset *lineage_find(const struct core *core, uint32_t id) {
    return map_get(&core->datasets, id);
}

const struct node *core_node(const struct core *core, uint32_t id) {
    const struct dataset *dataset = lineage_find(core, id);
    return dataset ? dataset->node : NULL;
}

static void link_to_parents(struct core *core, struct dataset *dataset) {
    for (uint32_t i = 0; i < dataset->node->parent_count; i++)
        array_push(&lineage_find(core, dataset->node->parents[i].id)->children, dataset);
}

static void unlink_from_parents(struct core *core, struct dataset *dataset) {
    for (uint32_t i = 0; i < dataset->node->parent_count; i++) {
        struct dataset *parent = lineage_find(core, dataset->node->parents[i].id);
        parent->delivered = MAX(parent->delivered, dataset->delivered);
        size_t at = parent->children.count - 1;
        while (parent->children.items[at] != dataset) at--;
        array_swap_remove(&parent->children, at);
    }
}

static void open_blocks(struct dataset *dataset) {
    if (dataset->node->level != RDD_NONE || dataset_is_shuffle(dataset)) directory_open(dataset);
}

static void replace(struct core *core, struct dataset *dataset, const struct node *node) {
    bool relevelled = node->epoch != dataset->node->epoch;
    if (relevelled && dataset->blocks) {
        directory_close(dataset);
        outbox_flush_notices(core);
        LOG_NOTE(core, .kind = NOTE_RDD_DROPPED, .block.node = node->id);
    }
    unlink_from_parents(core, dataset);
    node_release(dataset->node);
    dataset->node = node;
    if (relevelled) open_blocks(dataset);
}

void lineage_define(struct core *core, const struct node *node, struct buffer encoded) {
    outbox_notice(core, (struct message){.kind = MSG_DEFINE}, encoded);
    struct dataset *dataset = lineage_find(core, node->id);
    bool refreshed = dataset && dataset->node->refreshes != node->refreshes;
    if (dataset) {
        replace(core, dataset, node_retain(node));
    } else {
        dataset = xcalloc(1, sizeof *dataset);
        dataset->node = node_retain(node);
        map_put(&core->datasets, node->id, dataset);
        open_blocks(dataset);
    }
    link_to_parents(core, dataset);
    if (node->op != OP_BROADCAST) LOG_NOTE(core, .kind = NOTE_RDD, .node = node);
    /* In the same step, or a job could end with records of both the old files and the new. */
    if (refreshed) digests_invalidate(core, dataset);
}

static void dataset_free(struct dataset *dataset) {
    directory_close(dataset);
    free(dataset->counted_epochs);
    array_fini(&dataset->children);
    node_release(dataset->node);
    free(dataset);
}

void lineage_release(struct core *core, uint32_t id) {
    struct dataset *dataset = lineage_find(core, id);
    if (!dataset) return;
    if (dataset->stage) stages_end(core, dataset->stage);
    outbox_notice(core, (struct message){.kind = MSG_RELEASE, .request.block.node = id},
                  (struct buffer){0});
    if (dataset->blocks || dataset->node->parameters.size >= SMALL_NODE_BYTES)
        outbox_flush_notices(core);
    if (dataset->node->op != OP_BROADCAST)
        LOG_NOTE(core, .kind = NOTE_RDD_RELEASED, .block.node = id);
    unlink_from_parents(core, dataset);
    map_remove(&core->datasets, id);
    dataset_free(dataset);
}

void lineage_fini(struct core *core) {
    map_each (entry, &core->datasets) dataset_free(entry->value);
    map_fini(&core->datasets);
    array_fini(&core->walk);
    array_fini(&core->block_walk);
}

static int compare_ids(const void *left, const void *right) {
    uint32_t a = (*(struct dataset *const *)left)->node->id;
    uint32_t b = (*(struct dataset *const *)right)->node->id;
    return (a > b) - (a < b);
}

static void sort_parents_first(dataset_list *list) {
    if (list->count) qsort(list->items, list->count, sizeof(struct dataset *), compare_ids);
}

void lineage_send_all(struct core *core, struct peer to) {
    dataset_list all = {0};
    map_each (entry, &core->datasets) array_push(&all, entry->value);
    sort_parents_first(&all);
    array_each (dataset, &all) {
        struct buffer encoded = {0};
        struct error error;
        if (node_encode((*dataset)->node, &encoded, &error))
            outbox_send(core, to,
                        (struct message){.kind = MSG_DEFINE, .payload = buffer_bytes(&encoded)});
        else /* Its code has been unloaded since it was defined. */
            outbox_warn(core, 0, outbox_text(core, "%s", error.message));
        array_push(&core->out.spent, encoded);
    }
    array_fini(&all);
}

static void visit(struct core *core, moment walk, struct dataset *dataset) {
    if (dataset->visited == walk) return;
    dataset->visited = walk;
    array_push(&core->walk, dataset);
}

moment lineage_walk_from(struct core *core, struct dataset *start) {
    moment walk = core_moment(core);
    core->walk.count = 0;
    visit(core, walk, start);
    return walk;
}

struct dataset *lineage_walk_next(struct core *core) {
    return core->walk.count ? array_pop(&core->walk) : NULL;
}

void lineage_walk_parents(struct core *core, moment walk, const struct dataset *dataset) {
    for (uint32_t i = dataset->node->parent_count; i-- > 0;)
        visit(core, walk, lineage_find(core, dataset->node->parents[i].id));
}

dataset_list lineage_descendants(struct core *core, struct dataset *dataset) {
    dataset_list found = {0};
    moment walk = lineage_walk_from(core, dataset);
    for (struct dataset *next; (next = lineage_walk_next(core));) {
        array_push(&found, next);
        array_each (child, &next->children) visit(core, walk, *child);
    }
    sort_parents_first(&found);
    return found;
}

static uint64_t block_bytes(const struct block_entry *entry) {
    const rdd_copy *copy = &entry->copies[0].at;
    return copy->memory_bytes + copy->off_heap_bytes + copy->disk_bytes;
}

const struct block_entry *lineage_cached_input(struct core *core, struct block_id block,
                                               bool *recomputes) {
    const struct block_entry *largest = NULL;
    moment walk = core_moment(core);
    array_push(&core->block_walk, block);
    while (core->block_walk.count) {
        block = array_pop(&core->block_walk);
        struct dataset *dataset = lineage_find(core, block.node);
        /* One partition of each node is enough of a guide, and keeps the walk linear. */
        if (dataset->visited == walk) continue;
        dataset->visited = walk;
        const struct block_entry *entry =
            dataset->blocks ? &dataset->blocks[block.partition] : NULL;
        if (entry && entry->copy_count) {
            if (!largest || block_bytes(entry) > block_bytes(largest)) largest = entry;
            continue;
        }
        *recomputes |= entry && entry->times_computed;
        for (uint32_t i = node_input_count(dataset->node, block.partition); i-- > 0;)
            array_push(&core->block_walk, node_input(dataset->node, block.partition, i));
    }
    return largest;
}
