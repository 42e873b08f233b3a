#include "driver/core/blocks/lineage.h"

#include "driver/core/blocks/digests.h"
#include "driver/core/blocks/node_delivery.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/outbox.h"

struct lineage {
    struct map by_id;
    rdd_state_list walk;               /* the stack of the walk that is under way */
    ARRAY(struct block_id) block_walk; /* the stack of lineage_cached_input */
};

struct lineage *lineage_new(void) { return xcalloc(1, sizeof(struct lineage)); }

static void state_free(struct rdd_state *state) {
    directory_close(state);
    free(state->counted_epochs);
    node_delivery_fini(state);
    array_fini(&state->children);
    node_release(state->node);
    free(state);
}

void lineage_free(struct lineage *lineage) {
    map_each (entry, &lineage->by_id) state_free(entry->value);
    map_fini(&lineage->by_id);
    array_fini(&lineage->walk);
    array_fini(&lineage->block_walk);
    free(lineage);
}

const struct map *lineage_all(const struct core *core) { return &core->lineage->by_id; }

struct rdd_state *lineage_find(const struct core *core, uint32_t id) {
    return map_get(&core->lineage->by_id, id);
}

const struct node *core_node(const struct core *core, uint32_t id) {
    const struct rdd_state *state = lineage_find(core, id);
    return state ? state->node : NULL;
}

static void link_to_parents(struct core *core, struct rdd_state *state) {
    for (uint32_t i = 0; i < state->node->parent_count; i++) {
        struct rdd_state *parent = lineage_find(core, state->node->parents[i].id);
        ASSERT(parent && parent->node->id < state->node->id);
        array_push(&parent->children, state);
    }
}

static void unlink_from_parents(struct core *core, struct rdd_state *state) {
    for (uint32_t i = 0; i < state->node->parent_count; i++) {
        struct rdd_state *parent = lineage_find(core, state->node->parents[i].id);
        parent->delivered = MAX(parent->delivered, state->delivered);
        size_t after = parent->children.count;
        while (after > 0 && parent->children.items[after - 1] != state) after--;
        ASSERT(after > 0);
        array_swap_remove(&parent->children, after - 1);
    }
}

static void open_blocks(struct rdd_state *state) {
    if (state->node->level != RDD_NONE || is_shuffle(state)) directory_open(state);
}

static void replace(struct core *core, struct rdd_state *state, const struct node *node) {
    ASSERT(node->partitions == state->node->partitions && node->epoch >= state->node->epoch);
    bool level_changed = node->epoch != state->node->epoch;
    if (level_changed && state->blocks) {
        directory_close(state);
        announcements_flush(core);
        LOG_EVENT(core, .kind = LOG_RDD_DROPPED, .block.node = node->id);
    }
    unlink_from_parents(core, state);
    node_release(state->node);
    state->node = node;
    if (level_changed) open_blocks(state);
}

void lineage_define(struct core *core, const struct node *node, struct buffer encoded) {
    struct rdd_state *state = lineage_find(core, node->id);
    bool refreshed = state && state->node->refreshes != node->refreshes;
    if (state) {
        node_delivery_changed(core, state, encoded);
        replace(core, state, node_retain(node));
    } else {
        state = xcalloc(1, sizeof *state);
        state->node = node_retain(node);
        map_put(&core->lineage->by_id, node->id, state);
        node_delivery_changed(core, state, encoded);
        open_blocks(state);
    }
    link_to_parents(core, state);
    if (node->op != OP_BROADCAST) LOG_EVENT(core, .kind = LOG_RDD, .node = node);
    /* In a later step, a job could already have ended with records of both old and new files. */
    if (refreshed) digests_invalidate(core, state);
}

void lineage_release(struct core *core, uint32_t id) {
    struct rdd_state *state = lineage_find(core, id);
    if (!state) return;
    ASSERT(state->children.count == 0);
    if (state->stage) stages_end(core, state->stage);
    node_delivery_released(core, state);
    if (state->node->op != OP_BROADCAST)
        LOG_EVENT(core, .kind = LOG_RDD_RELEASED, .block.node = id);
    unlink_from_parents(core, state);
    map_remove(&core->lineage->by_id, id);
    state_free(state);
}

static int compare_ids(const void *left, const void *right) {
    uint32_t a = (*(struct rdd_state *const *)left)->node->id;
    uint32_t b = (*(struct rdd_state *const *)right)->node->id;
    return (a > b) - (a < b);
}

static void sort_parents_first(rdd_state_list *list) {
    if (list->count) qsort(list->items, list->count, sizeof(struct rdd_state *), compare_ids);
}

static void visit(struct core *core, sequence_number walk, struct rdd_state *state) {
    if (state->visited == walk) return;
    state->visited = walk;
    array_push(&core->lineage->walk, state);
}

sequence_number lineage_walk_from(struct core *core, struct rdd_state *start) {
    sequence_number walk = core_next_sequence(core);
    core->lineage->walk.count = 0;
    visit(core, walk, start);
    return walk;
}

struct rdd_state *lineage_walk_next(struct core *core) {
    return core->lineage->walk.count ? array_pop(&core->lineage->walk) : NULL;
}

void lineage_walk_parents(struct core *core, sequence_number walk, const struct rdd_state *state) {
    for (uint32_t i = state->node->parent_count; i-- > 0;)
        visit(core, walk, lineage_find(core, state->node->parents[i].id));
}

void lineage_walk_children(struct core *core, sequence_number walk, const struct rdd_state *state) {
    array_each (child, &state->children) visit(core, walk, *child);
}

rdd_state_list lineage_descendants(struct core *core, struct rdd_state *state) {
    rdd_state_list found = {0};
    sequence_number walk = lineage_walk_from(core, state);
    for (struct rdd_state *next; (next = lineage_walk_next(core));) {
        array_push(&found, next);
        lineage_walk_children(core, walk, next);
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
    sequence_number walk = core_next_sequence(core);
    array_push(&core->lineage->block_walk, block);
    while (core->lineage->block_walk.count) {
        block = array_pop(&core->lineage->block_walk);
        struct rdd_state *state = lineage_find(core, block.node);
        /* Looking at one partition of each node is enough, and keeps the walk linear. */
        if (state->visited == walk) continue;
        state->visited = walk;
        const struct block_entry *entry = state->blocks ? &state->blocks[block.partition] : NULL;
        if (entry && entry->copy_count) {
            if (!largest || block_bytes(entry) > block_bytes(largest)) largest = entry;
            continue;
        }
        *recomputes |= entry && entry->times_computed;
        for (uint32_t i = node_input_count(state->node, block.partition); i-- > 0;)
            array_push(&core->lineage->block_walk, node_input(state->node, block.partition, i));
    }
    return largest;
}
