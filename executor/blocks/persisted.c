/* Reading a persisted partition: from the local store, from a peer's copy, or by computing it.
 *
 * A source may fail part of the way through. The next one starts from the beginning and skips the
 * batches that the sink has had, once their digest shows that they are the same.
 *
 * The driver lets one task compute a missing block while the others wait for it (see
 * driver/core/blocks/claims.h). Normally that task passes each batch on as it stores it. Under an
 * operator that reads two inputs in turns, such as zip, that could stall for ever: the other input
 * might need the same block, or wait for a task that does. There the whole block is stored first,
 * on disk if it does not fit, and is then read back by each of the task's readers.
 *
 * A node that only RDD_CACHE=auto has given a level must behave as if it had none. It is always
 * streamed, it stops when its reader does, and its accumulator updates go to the reader's. */
#include "executor/blocks/fetch.h"
#include "executor/blocks/replication.h"
#include "runtime/base/clock.h"
#include "storage/blocks/auto.h"
#include "storage/blocks/chunker.h"
#include "storage/blocks/level.h"

/* How far a sequence of batches has come. */
struct progress {
    uint64_t batches;
    uint64_t digest;
};

/* One read of a partition, through all the sources that it tries. */
struct delivery {
    const struct step *step;
    struct sink *sink;
    struct block_service *service;
    struct block_id block;
    struct frame_decoder decoder;
    struct progress source;
    struct progress delivered;
    bool stopped; /* the sink wants no more, or the task failed */
};

static void fail_as_changed(struct delivery *delivery) {
    delivery->stopped = true;
    task_fail(delivery->step->task, TASK_FAILED,
              "partition %u of %s was lost while it was being read, and its records came out "
              "different the second time",
              delivery->block.partition, node_describe(delivery->step->node).text);
}

/* Counts the source's next batch, and returns whether the sink has yet to get it. */
static bool needs_delivery(struct delivery *delivery, uint64_t content) {
    struct progress *source = &delivery->source;
    *source = (struct progress){source->batches + 1, digest_add(source->digest, content)};
    if (source->batches > delivery->delivered.batches) {
        delivery->delivered = *source;
        return !delivery->stopped;
    }
    if (source->batches == delivery->delivered.batches &&
        source->digest != delivery->delivered.digest)
        fail_as_changed(delivery);
    return false;
}

static void push(struct delivery *delivery, const rdd_batch *batch) {
    if (batch->count && !delivery->sink->push(delivery->sink, batch)) delivery->stopped = true;
}

static void deliver_frames(struct delivery *delivery, rdd_bytes frames) {
    struct task *task = delivery->step->task;
    while (frames.size && !delivery->stopped) {
        const struct frame_head *frame = frames_next(&frames);
        if (!needs_delivery(delivery, frame->content)) continue;
        const rdd_batch *batch =
            task_decode(task, &delivery->decoder, frame, delivery->sink->wanted);
        if (batch) push(delivery, batch);
        delivery->stopped |= task_stopped(task);
    }
}

/* The read_ functions return true if the read has ended, in success or in the task's failure, and
 * false if it needs another source. */

static bool read_block(struct delivery *delivery, struct block *block) {
    delivery->source = (struct progress){0};
    struct block_scan scan;
    block_scan_init(&scan, block);
    scan.wanted = delivery->sink->wanted;
    for (rdd_bytes frames; !delivery->stopped && block_scan_next(&scan, &frames);)
        deliver_frames(delivery, frames);
    bool over = delivery->stopped || (!scan.failed && delivery->source.digest == block->digest);
    if (!over) block_drop_corrupt(block, "its frames are not the ones that were stored");
    block_scan_fini(&scan);
    return over;
}

static uint64_t key_of(struct block_id block) { return pair_key(block.node, block.partition); }

static bool read_local(struct delivery *delivery) {
    struct block *block = map_get(&delivery->step->task->computed_blocks, key_of(delivery->block));
    block = block ? block_retain(block) : store_find(delivery->service->store, delivery->block);
    if (!block) return false;
    *delivery->step->access = block->spillable.in_memory ? RDD_FROM_MEMORY : RDD_FROM_DISK;
    bool over = read_block(delivery, block);
    block_release(block);
    return over;
}

static bool read_from_peer(struct delivery *delivery, struct peer peer, uint64_t digest) {
    /* Another task here may have stored the block since this one looked. */
    if (peer_equal(peer, delivery->step->task->executor->self)) return read_local(delivery);
    struct fetch fetch = {.calls = &delivery->service->calls,
                          .source = peer,
                          .block = delivery->block,
                          .digest = digest,
                          .cancelled = &delivery->step->task->cancelled};
    *delivery->step->access = RDD_FROM_PEER;
    delivery->source = (struct progress){0};
    for (rdd_bytes frames; !delivery->stopped && fetch_next(&fetch, &frames);)
        deliver_frames(delivery, frames);
    fetch_fini(&fetch);
    delivery->stopped |= task_stopped(delivery->step->task);
    return delivery->stopped || (!fetch.failed && delivery->source.digest == fetch.digest);
}

/* Tries the copies that the driver lists, until it lists none that is new. That reply makes this
 * task the one to compute the block. */
static bool read_from_peers(struct delivery *delivery) {
    struct task *task = delivery->step->task;
    struct message call = {.kind = MSG_LOCATE_BLOCK,
                           .locate_block = {.block = delivery->block,
                                            .epoch = delivery->step->node->epoch,
                                            .task = task->head.id}};
    for (;;) {
        struct message *reply = call_driver(task, call);
        if (!reply) return true;
        struct peers holders = peers_in(reply);
        bool over = false;
        for (size_t i = 0; !over && i < holders.count; i++)
            over = read_from_peer(delivery, holders.items[i], reply->block_location.digest);
        call.locate_block.since = reply->block_location.as_of;
        message_free(reply);
        if (over || holders.count == 0) return over;
    }
}

/* ---- Computing the block ---- */

enum delivery_order { WHILE_STORING, AFTER_STORING };

/* The sink that stores and replicates a partition's batches. */
struct recorder {
    struct sink sink;
    struct delivery *delivery;
    struct chunker chunker;
    struct block *block;
    enum delivery_order order;
    bool keeping; /* the local block has had every chunk so far */
    struct replication replication;
    struct accumulator_updates updates;
    /* At an AUTO level: what has been computed since the last chunk, and when computing resumed. */
    uint64_t nanoseconds;
    uint64_t bytes;
    uint64_t resumed;
};

static bool is_automatic(const struct recorder *recorder) {
    return recorder->block->spec.level & RDD_AUTOMATIC;
}

static void store_chunk(struct recorder *recorder, bool last) {
    rdd_bytes chunk = chunker_take(&recorder->chunker, last);
    if (chunk.size == 0 && !last) return;
    if (is_automatic(recorder)) {
        recorder->chunker.encoder.compress =
            auto_add_cost(recorder->block, recorder->nanoseconds, recorder->bytes);
        recorder->nanoseconds = recorder->bytes = 0;
    }
    if (!node_is_persisted(recorder->delivery->step->node)) {
        /* An RDD that is not persisted updates its accumulators each time it is computed. Reading a
         * cached block would not, so a block that made updates is not kept. */
        if (recorder->updates.forwarded) auto_decline(recorder->block);
        recorder->keeping &= auto_would_pay(recorder->block->store, recorder->block->spec.id.node);
    }
    if (chunk.size == 0) return;
    struct error error = {0};
    replication_send(&recorder->replication, chunk);
    recorder->keeping = recorder->keeping && block_append(recorder->block, chunk, &error) &&
                        replication_replace_lost(&recorder->replication);
    /* From here on only the digest is needed. */
    if (!recorder->keeping && replication_count(&recorder->replication) == 0)
        recorder->chunker.encoder.compress = false;
}

static void add_cost(struct recorder *recorder, const rdd_batch *batch) {
    if (!is_automatic(recorder)) return;
    recorder->nanoseconds += clock_now() - recorder->resumed;
    recorder->bytes += batch_bytes(batch);
}

static bool record_batch(struct sink *sink, const rdd_batch *batch) {
    struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
    struct delivery *delivery = recorder->delivery;
    bool persisted = node_is_persisted(delivery->step->node);
    if (!persisted && !recorder->keeping &&
        delivery->source.batches >= delivery->delivered.batches) {
        push(delivery, batch);
        return !delivery->stopped;
    }
    /* A persisted partition is framed for its digest even if it is not kept, so plain framing is
     * part of the cost of computing it again. */
    bool framing_counts = persisted && !recorder->chunker.encoder.compress;
    if (!framing_counts) add_cost(recorder, batch);
    uint64_t content = chunker_add(&recorder->chunker, batch);
    if (framing_counts) add_cost(recorder, batch);
    if (recorder->order == WHILE_STORING && needs_delivery(delivery, content))
        push(delivery, batch);
    store_chunk(recorder, false);
    if (is_automatic(recorder)) recorder->resumed = clock_now();
    if (recorder->order == AFTER_STORING && !recorder->keeping) return false;
    return (persisted || !delivery->stopped) && !task_stopped(delivery->step->task);
}

static void publish(struct recorder *recorder) {
    if (recorder->keeping) block_seal(recorder->block);
    struct publication publication = {.event = BLOCK_COMPUTED,
                                      .digest = recorder->chunker.digest,
                                      .updates = updates_bytes(&recorder->updates)};
    replication_finish(&recorder->replication, &publication);
    publication.replicas = replication_count(&recorder->replication);
    store_publish(recorder->block, &publication);
    /* From here on, this task's reference is enough to keep a sealed block readable. */
    recorder->block->must_stay_readable = false;
}

/* Integers are narrowed only if they are optional, as those of tables are. A table is read a few
 * columns at a time, while other RDDs are read whole and in place. */
static uint8_t *codings_new(struct schema schema) {
    uint8_t *codings = xcalloc(schema.count, sizeof *codings);
    for (uint32_t i = 0; i < schema.count; i++) {
        const rdd_type *type = &schema.types[i];
        if (type->kind == RDD_KIND_CHAR && type->depth == 1) codings[i] = PACKED_DICTIONARY;
        if ((type->kind == RDD_KIND_I64 || type->kind == RDD_KIND_I32) && type_is_number(type) &&
            type->optional)
            codings[i] = PACKED_NARROW;
    }
    return codings;
}

/* Computes, stores, replicates and reports the block. Returns the local block, to release, if it
 * can be read back. */
static struct block *compute(struct delivery *delivery, enum delivery_order order) {
    const struct step *step = delivery->step;
    rdd_level level = step->node->level;
    struct block_spec spec = {
        .kind = BLOCK_CACHED, .id = delivery->block, .level = level, .epoch = step->node->epoch};
    uint8_t *codings = codings_new(step->node->schema);
    struct recorder recorder = {.sink.push = record_batch,
                                .delivery = delivery,
                                .chunker.encoder = {level_is_serialized(level), .codings = codings},
                                .block = block_new(delivery->service->store, spec),
                                .order = order};
    /* A task keeps the node it started with, which may have been unpersisted since. */
    recorder.keeping = !block_is_dropped(recorder.block);
    recorder.block->must_stay_readable = order == AFTER_STORING;
    replication_init(&recorder.replication, step->task, recorder.block,
                     recorder.keeping ? rdd_level_copies(level) : 0);

    if (!node_is_persisted(step->node)) recorder.updates.forward_to = step->updates;
    struct step own = *step;
    own.updates = &recorder.updates;
    own.sketching = false;
    own.interleaved = step->interleaved && order == WHILE_STORING;
    *step->access = RDD_COMPUTED;
    delivery->source = (struct progress){0};
    if (is_automatic(&recorder))
        recorder.chunker.encoder.compress = auto_add_cost(recorder.block, 0, 0);
    recorder.resumed = clock_now();
    /* A cancelled task stores nothing. Its input may be out of date, and a purge of that input
     * would not remove blocks of a level that was set afterwards. */
    bool complete = !task_stopped(step->task) && step_compute(&own, &recorder.sink);
    if (recorder.keeping) recorder.nanoseconds += clock_now() - recorder.resumed;
    if (complete) store_chunk(&recorder, true);
    if (complete && (recorder.keeping || order == WHILE_STORING)) publish(&recorder);

    array_fini(&recorder.updates.list);
    replication_fini(&recorder.replication);
    chunker_fini(&recorder.chunker);
    free(codings);
    if (recorder.block->spillable.sealed) return recorder.block;
    block_release(recorder.block);
    return NULL;
}

/* Stores the block, then reads it back. Meanwhile the task's other readers find it too, even if the
 * store could not keep it. This fails if the block fits neither in memory nor on disk. */
static bool read_after_storing(struct delivery *delivery) {
    struct task *task = delivery->step->task;
    struct block *block = compute(delivery, AFTER_STORING);
    if (!block) return task_stopped(task);
    map_put(&task->computed_blocks, key_of(delivery->block), block);
    bool over = read_block(delivery, block);
    map_remove(&task->computed_blocks, key_of(delivery->block));
    if (task->computed_blocks.count == 0) map_fini(&task->computed_blocks);
    block_release(block);
    return over;
}

bool persisted_read(const struct step *step, struct sink *sink) {
    const struct node *node = step->node;
    struct delivery delivery = {.step = step,
                                .sink = sink,
                                .service = step->task->executor->blocks,
                                .block = {node->id, step->partition}};
    struct store *store = delivery.service->store;
    bool persisted = node_is_persisted(node);
    if (!persisted && (step->sketching || step->globals != node->cached_globals))
        return step_compute(step, sink);
    if (node->level & RDD_AUTOMATIC)
        auto_begin_read(store, delivery.block, node->epoch, step->task->head.stage);
    bool over = read_local(&delivery);
    if (!over && !persisted && !delivery.delivered.batches && !auto_would_pay(store, node->id)) {
        frame_decoder_fini(&delivery.decoder);
        return step_compute(step, sink);
    }
    over = over || read_from_peers(&delivery) ||
           (persisted && step->interleaved && read_after_storing(&delivery));
    if (!over) block_release(compute(&delivery, WHILE_STORING));
    frame_decoder_fini(&delivery.decoder);
    if (task_stopped(step->task)) return false;
    if (delivery.source.batches < delivery.delivered.batches) fail_as_changed(&delivery);
    return !delivery.stopped;
}
