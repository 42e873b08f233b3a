/* The job's elapsed time is shared out among the stored RDDs: each report of a block gets the time
 * since the one before. Once an RDD's work is WORK_PER_WRITE times what writing it would take, the
 * RDD is chosen, and its blocks are written as they appear. So slow tasks are saved one by one, and
 * a cheap job saves nothing.
 *
 * An RDD carries a loop if an ancestor was made by the same call in the program. It also counts the
 * unsaved work of the rounds before it, so a loop saves a round now and then. A total that each
 * round computes on the side does not carry the loop, and saving it would spare no later round.
 *
 * Once a round has all its files, those of its ancestors are superseded, unless they are still
 * persisted or a running job would reach them. Removing a file too soon costs only time. */
#include "driver/engine/resume/outputs.h"

#include "runtime/base/clock.h"

#include <xxhash.h>

enum { WORK_PER_WRITE = 20 };
#define LEAST_WORK (250 * MILLISECOND)
/* The folder's speed is taken to be 250 MB/s, until writes outweigh this first guess. */
#define GUESSED_BYTES (16 * MIB)
#define GUESSED_TIME (64 * MILLISECOND)
/* What making a file costs, as so many bytes more. */
#define BYTES_PER_FILE (256 * KIB)
/* Blocks that wait to be written stay in memory, so a stalled folder is given no more. */
#define STALL_TIME (10 * SECOND)

struct stored_partition {
    uint64_t digest;
    uint64_t bytes;
    struct peer holder; /* DRIVER if no executor kept it */
    bool has_digest;
    bool from_earlier_run; /* the digest and the updates are the journal's */
    bool reported;         /* in this run */
    bool ordered;
    bool saved;
};

struct stored_rdd {
    uint32_t id;
    uint32_t epoch;
    uint64_t key;
    uint64_t readers; /* actions so far */
    uint32_t count;
    uint32_t reported;
    uint32_t saved;
    uint64_t bytes;
    uint64_t work;
    uint64_t inherited_work;
    uint64_t call;           /* a bit for the call in the program that made it */
    uint64_t ancestor_calls; /* the bits of its stored ancestors */
    struct node_ids parents; /* the nearest stored ancestors, known from the first report on */
    uint32_t children;       /* that have it among their `parents` */
    bool knows_parents;
    bool released;
    bool chosen;
    bool has_chosen_ancestor;
    bool has_computed_child;
    bool has_saved_descendant;
    struct stored_partition partitions[];
};

static struct stored_rdd *find(const struct outputs *outputs, uint32_t node) {
    return map_get(&outputs->stored, node);
}

static bool is_all_saved(const struct stored_rdd *stored) { return stored->saved == stored->count; }

static bool carries_loop(const struct stored_rdd *stored) {
    return (stored->call & stored->ancestor_calls) != 0;
}

static bool is_persisted(const struct stored_rdd *stored, const struct core *core) {
    const struct node *node = core_node(core, stored->id);
    return node && node_is_persisted(node) && node->epoch == stored->epoch;
}

/* ---- Walking the lineage ---- */

/* Adds to `reached` the stored RDDs that the pending nodes lead to. The walk goes on through a
 * stored RDD only with `through_unsaved`, and if some of its files are missing. */
static void walk(const struct outputs *outputs, const struct core *core, struct node_ids *pending,
                 bool through_unsaved, struct map *reached) {
    struct map visited = {0};
    while (pending->list.count) {
        const struct node *node = core_node(core, array_pop(&pending->list));
        if (!node || map_put(&visited, node->id, pending)) continue;
        struct stored_rdd *stored = find(outputs, node->id);
        if (stored) map_put(reached, node->id, stored);
        if (stored && (!through_unsaved || is_all_saved(stored))) continue;
        for (uint32_t i = 0; i < node->parent_count; i++)
            array_push(&pending->list, node->parents[i].id);
    }
    map_fini(&visited);
    array_fini(&pending->list);
}

static void find_parents(const struct outputs *outputs, const struct core *core,
                         struct stored_rdd *stored) {
    if (stored->knows_parents) return;
    stored->knows_parents = true;
    const struct node *node = core_node(core, stored->id);
    struct node_ids pending = {0};
    for (uint32_t i = 0; node && i < node->parent_count; i++)
        array_push(&pending.list, node->parents[i].id);
    struct map reached = {0};
    walk(outputs, core, &pending, false, &reached);
    map_each (entry, &reached) {
        array_push(&stored->parents.list, (uint32_t)entry->key);
        ((struct stored_rdd *)entry->value)->children++;
    }
    map_fini(&reached);
}

/* Visits the stored ancestors, and goes beyond those for which `visit` returns true. */
static void visit_ancestors(const struct outputs *outputs, const struct core *core,
                            struct stored_rdd *stored, bool (*visit)(struct stored_rdd *)) {
    ARRAY(struct stored_rdd *) pending = {0};
    for (array_push(&pending, stored); pending.count;) {
        struct stored_rdd *child = array_pop(&pending);
        find_parents(outputs, core, child);
        array_each (id, &child->parents.list) {
            struct stored_rdd *parent = find(outputs, *id);
            if (parent && visit(parent)) array_push(&pending, parent);
        }
    }
    array_fini(&pending);
}

static bool mark_saved_descendant(struct stored_rdd *stored) {
    bool was_marked = stored->has_saved_descendant;
    stored->has_saved_descendant = true;
    return !was_marked;
}

static bool mark_computed_child(struct stored_rdd *stored) {
    stored->has_computed_child = true;
    return false;
}

/* ---- Files ---- */

static void set_saved(struct outputs *outputs, struct stored_rdd *stored, uint32_t partition) {
    if (stored->saved++ == 0) array_push(&outputs->with_files.list, stored->id);
    stored->partitions[partition].saved = true;
}

static void drop_files(struct outputs *outputs, struct stored_rdd *stored) {
    for (uint32_t i = 0; i < stored->count; i++) {
        if (stored->saved && stored->partitions[i].saved)
            journal_append(outputs->journal, STATE_DROPPED, stored->key, i, NULL, 0);
        stored->partitions[i].saved = stored->partitions[i].ordered = false;
    }
    stored->saved = 0;
    stored->chosen = false;
}

static void forget(struct outputs *outputs, struct stored_rdd *stored) {
    drop_files(outputs, stored);
    array_each (id, &stored->parents.list) {
        struct stored_rdd *parent = find(outputs, *id);
        if (parent && parent->children) parent->children--;
    }
    array_fini(&stored->parents.list);
    free(map_remove(&outputs->stored, stored->id));
}

/* A released RDD with live descendants was cut off by a checkpoint. A local one leaves no files, so
 * a rerun needs this RDD's, or those that it leads to, until a descendant has its own. */
static bool outlives_release(const struct stored_rdd *stored) {
    return stored->children && (stored->chosen || stored->has_chosen_ancestor) &&
           !stored->has_saved_descendant;
}

/* Looks at the released RDDs from index `first` on. */
static void forget_released(struct outputs *outputs, size_t first) {
    for (size_t i = outputs->released.list.count; i-- > first;) {
        struct stored_rdd *stored = find(outputs, outputs->released.list.items[i]);
        if (outlives_release(stored)) continue;
        forget(outputs, stored);
        array_swap_remove(&outputs->released.list, i);
    }
}

static void count_orders(struct outputs *outputs, struct peer peer, ptrdiff_t change) {
    size_t *count = map_get(&outputs->orders, peer_bits(peer));
    if (!count) map_put(&outputs->orders, peer_bits(peer), count = xcalloc(1, sizeof *count));
    if (change < 0 || !outputs->order_count) outputs->last_progress = clock_now();
    change = MAX(change, -(ptrdiff_t)*count);
    *count += (size_t)change;
    outputs->order_count += (size_t)change;
    /* Otherwise a result could reach the journal without the block that it was made from. */
    journal_hold(outputs->journal, outputs->order_count > 0);
}

static void order_write(struct outputs *outputs, struct stored_rdd *stored, uint32_t index) {
    struct stored_partition *partition = &stored->partitions[index];
    if (partition->saved || partition->ordered || !partition->holder.executor || outputs->failure)
        return;
    partition->ordered = true;
    count_orders(outputs, partition->holder, 1);
    struct save_output order = {{stored->id, index}, outputs->job, stored->key};
    transport_send(outputs->transport, partition->holder,
                   &(struct message){.kind = MSG_SAVE_OUTPUT, .save_output = order});
}

static void choose(struct outputs *outputs, struct stored_rdd *stored) {
    stored->chosen = true;
    for (uint32_t i = 0; i < stored->count; i++) order_write(outputs, stored, i);
}

void outputs_write_ended(struct outputs *outputs, const struct core *core, struct peer writer,
                         const struct output_saved *report) {
    struct block_id block = report->order.block;
    struct stored_rdd *stored = find(outputs, block.node);
    bool wanted = stored && stored->key == report->order.key && stored->chosen;
    if (report->failure) outputs->failure = report->failure;
    if (wanted) stored->partitions[block.partition].ordered = false;
    if (report->saved)
        journal_append(outputs->journal, wanted ? STATE_SAVED : STATE_DROPPED, report->order.key,
                       block.partition, NULL, 0);
    if (report->saved && wanted && !stored->partitions[block.partition].saved) {
        outputs->written_bytes += stored->partitions[block.partition].bytes;
        outputs->writing_time += report->nanoseconds;
        set_saved(outputs, stored, block.partition);
        if (is_all_saved(stored) && carries_loop(stored)) {
            visit_ancestors(outputs, core, stored, mark_saved_descendant);
            outputs->sweep_due = true;
        }
    }
    count_orders(outputs, writer, -1);
}

void outputs_peer_lost(struct outputs *outputs, struct peer peer) {
    count_orders(outputs, peer, -PTRDIFF_MAX);
    map_each (entry, &outputs->stored) {
        struct stored_rdd *stored = entry->value;
        for (uint32_t i = 0; i < stored->count; i++) {
            if (!peer_equal(stored->partitions[i].holder, peer)) continue;
            stored->partitions[i].holder = DRIVER;
            stored->partitions[i].ordered = false;
        }
    }
}

void outputs_sweep(struct outputs *outputs, const struct core *core, const struct node_ids *roots) {
    if (!outputs->sweep_due || !roots->list.count) return;
    outputs->sweep_due = false;
    forget_released(outputs, 0);
    struct node_ids pending = {0};
    array_each (root, &roots->list) array_push(&pending.list, *root);
    struct map needed = {0};
    walk(outputs, core, &pending, true, &needed);
    for (size_t i = outputs->with_files.list.count; i-- > 0;) {
        struct stored_rdd *stored = find(outputs, outputs->with_files.list.items[i]);
        if (stored && stored->has_saved_descendant && !is_persisted(stored, core) &&
            !map_get(&needed, stored->id))
            drop_files(outputs, stored);
        if (!stored || !stored->saved) array_swap_remove(&outputs->with_files.list, i);
    }
    map_fini(&needed);
}

void outputs_save_latest(struct outputs *outputs, const struct core *core) {
    outputs->closed = true;
    map_each (entry, &outputs->stored) {
        struct stored_rdd *stored = entry->value;
        bool stands_for_parents =
            carries_loop(stored) || is_persisted(stored, core) || stored->children;
        if (stored->reported == stored->count && stands_for_parents)
            visit_ancestors(outputs, core, stored, mark_computed_child);
    }
    map_each (entry, &outputs->stored) {
        struct stored_rdd *stored = entry->value;
        const struct node *node = core_node(core, stored->id);
        bool is_latest_shuffle =
            node && node->op == OP_SHUFFLE_WRITE && !stored->has_computed_child;
        if (is_latest_shuffle || is_persisted(stored, core)) choose(outputs, stored);
    }
}

/* ---- Reports of blocks ---- */

bool outputs_is_worth_writing(const struct outputs *outputs, uint64_t bytes, uint64_t work) {
    double time_per_byte = (double)(GUESSED_TIME + outputs->writing_time) /
                           (double)(GUESSED_BYTES + outputs->written_bytes);
    return (double)bytes * time_per_byte * WORK_PER_WRITE <= (double)work;
}

/* Judges by what the whole RDD will come to. Its first reports arrive together, from all threads,
 * so the time until then stands for that many partitions. Executors write side by side. */
static bool is_worth_saving(const struct outputs *outputs, const struct stored_rdd *stored) {
    uint32_t timed = MAX(stored->reported, MIN(outputs->threads, stored->count));
    uint64_t earlier_rounds = carries_loop(stored) ? stored->inherited_work : 0;
    uint64_t work = earlier_rounds + stored->work / timed * stored->count;
    uint64_t bytes = stored->bytes / stored->reported * stored->count;
    bool stalled = outputs->order_count && clock_now() - outputs->last_progress >= STALL_TIME;
    return !outputs->closed && !stalled && earlier_rounds + stored->work >= LEAST_WORK &&
           outputs_is_worth_writing(outputs, bytes / MIN(outputs->executors, stored->count), work);
}

/* The newest parent is the loop's previous step. Older ones are inputs that every round shares. */
static void count_work(struct outputs *outputs, const struct core *core,
                       struct stored_rdd *stored) {
    uint64_t now = clock_now();
    stored->work += now - outputs->attributed_until;
    outputs->attributed_until = now;
    find_parents(outputs, core, stored);
    const struct stored_rdd *newest = NULL;
    array_each (id, &stored->parents.list) {
        const struct stored_rdd *parent = find(outputs, *id);
        if (!parent) continue;
        stored->has_chosen_ancestor |= parent->chosen || parent->has_chosen_ancestor;
        stored->ancestor_calls |= parent->call | parent->ancestor_calls;
        if (!newest || parent->id > newest->id) newest = parent;
    }
    if (newest) stored->inherited_work = newest->chosen ? 0 : newest->work + newest->inherited_work;
}

static void journal_block(struct outputs *outputs, const struct stored_rdd *stored,
                          const struct message *report) {
    struct computed_block computed = {report->block.digest, stored->readers};
    rdd_bytes parts[] = {{(const char *)&computed, sizeof computed}, report->payload};
    journal_append(outputs->journal, STATE_COMPUTED, stored->key, report->block.block.partition,
                   parts, COUNT_OF(parts));
}

enum block_verdict outputs_block_reported(struct outputs *outputs, const struct core *core,
                                          struct peer holder, struct message *report) {
    const struct block_report *block = &report->block;
    struct stored_rdd *stored = find(outputs, block->block.node);
    if (!stored || stored->epoch != block->epoch ||
        (block->event != BLOCK_COMPUTED && block->event != BLOCK_COPIED))
        return BLOCK_AS_BEFORE;
    struct stored_partition *partition = &stored->partitions[block->block.partition];
    if (partition->has_digest && partition->digest != block->digest)
        return partition->from_earlier_run ? BLOCK_DIFFERS_FROM_EARLIER_RUN
                                           : BLOCK_DIFFERS_WITHIN_RUN;
    if (!partition->has_digest) journal_block(outputs, stored, report);
    if (partition->from_earlier_run) report->payload.size = 0;
    partition->has_digest = true;
    partition->digest = block->digest;
    uint64_t bytes = block->memory_bytes + block->off_heap_bytes + block->disk_bytes;
    if (bytes) partition->holder = holder;
    if (!partition->reported) {
        partition->reported = true;
        stored->bytes += partition->bytes = bytes + BYTES_PER_FILE;
        stored->reported++;
    }
    count_work(outputs, core, stored);
    if (stored->chosen)
        order_write(outputs, stored, block->block.partition);
    else if (bytes && is_worth_saving(outputs, stored))
        choose(outputs, stored);
    return BLOCK_AS_BEFORE;
}

/* ---- Tracking RDDs ---- */

/* This run may never compute those blocks, so their updates are counted now, and their digests
 * hold it to the same records if it does. The latest record of each is the valid one. */
static void adopt_earlier_blocks(struct outputs *outputs, struct stored_rdd *stored) {
    struct record_list records = earlier_records(journal_earlier(outputs->journal), stored->key);
    for (size_t i = records.list.count; i-- > 0;) {
        const struct state_record *record = records.list.items[i];
        if (record->kind != STATE_COMPUTED || record->index >= stored->count) continue;
        const struct computed_block *computed = (const void *)state_payload(record).data;
        struct stored_partition *partition = &stored->partitions[record->index];
        if (partition->has_digest || computed->reader > stored->readers) continue;
        partition->has_digest = partition->from_earlier_run = true;
        partition->digest = computed->digest;
        rdd_bytes updates = record_updates(record);
        buffer_append(&outputs->earlier_updates, updates.data, updates.size);
    }
}

static void adopt_earlier_files(struct outputs *outputs, struct stored_rdd *stored) {
    for (uint32_t i = 0; i < stored->count; i++)
        if (earlier_is_saved(journal_earlier(outputs->journal), stored->key, i))
            set_saved(outputs, stored, i);
    outputs->reusable += stored->saved;
    stored->chosen = stored->saved > 0;
}

/* The first 64 calls each get a bit of their own. */
static uint64_t bit_of_call(struct outputs *outputs, const struct node *node) {
    uint64_t call = XXH3_64bits_withSeed(node->site, strlen(node->site), node->op);
    call = XXH3_64bits_withSeed(node->label, strlen(node->label), call);
    size_t at = 0;
    while (at < outputs->calls.count && outputs->calls.items[at] != call) at++;
    if (at == outputs->calls.count) array_push(&outputs->calls, call);
    return (uint64_t)1 << at % 64;
}

struct node_resume outputs_track(struct outputs *outputs, const struct node *node, uint64_t key,
                                 bool is_new) {
    struct stored_rdd *stored = find(outputs, node->id);
    if (stored && is_new) forget(outputs, stored);
    if (!stored || is_new) {
        stored = xcalloc(1, sizeof *stored + node->partitions * sizeof *stored->partitions);
        *stored = (struct stored_rdd){node->id, node->epoch, .count = node->partitions,
                                      .call = bit_of_call(outputs, node)};
        map_put(&outputs->stored, node->id, stored);
    }
    if (stored->key != key) {
        drop_files(outputs, stored);
        stored->key = key;
        adopt_earlier_files(outputs, stored);
    }
    stored->readers++;
    adopt_earlier_blocks(outputs, stored);
    if (!stored->saved) return (struct node_resume){.job = outputs->job};
    return (struct node_resume){outputs->job, key, is_all_saved(stored)};
}

void outputs_release(struct outputs *outputs, uint32_t node, bool remove_files) {
    struct stored_rdd *stored = find(outputs, node);
    if (!stored) return;
    stored->released = true;
    if (!remove_files) stored->saved = 0;
    array_push(&outputs->released.list, node);
    forget_released(outputs, outputs->released.list.count - 1);
}

void outputs_fini(struct outputs *outputs) {
    map_each (entry, &outputs->stored) {
        array_fini(&((struct stored_rdd *)entry->value)->parents.list);
        free(entry->value);
    }
    map_each (entry, &outputs->orders) free(entry->value);
    map_fini(&outputs->stored);
    map_fini(&outputs->orders);
    array_fini(&outputs->with_files.list);
    array_fini(&outputs->released.list);
    array_fini(&outputs->calls);
    buffer_fini(&outputs->earlier_updates);
}
