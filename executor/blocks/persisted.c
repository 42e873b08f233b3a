/* Reading a persisted partition. A source may fail part of the way through. The next one starts
 * from the beginning and passes over the batches that the sink has had, once their digest shows
 * that they are the same. */
#include "executor/blocks/fetch.h"
#include "executor/blocks/replication.h"
#include "storage/blocks/chunker.h"
#include "storage/blocks/level.h"

struct progress {
    uint64_t batches;
    uint64_t digest;
};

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

/* Counts the source's next batch, and says whether the sink should get it. */
static bool is_due(struct delivery *delivery, uint64_t content) {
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
        if (!is_due(delivery, frame->content)) continue;
        const rdd_batch *batch =
            task_decode(task, &delivery->decoder, frame, delivery->sink->wanted);
        if (batch) push(delivery, batch);
        delivery->stopped |= task_stopped(task);
    }
}

/* These two return whether the read is over, well or badly, as opposed to needing another source.
 */

static bool read_local(struct delivery *delivery) {
    struct block *block = store_find(delivery->service->store, delivery->block);
    if (!block) return false;
    *delivery->step->access = block->spillable.in_memory ? RDD_FROM_MEMORY : RDD_FROM_DISK;
    struct block_scan scan;
    block_scan_init(&scan, block);
    for (rdd_bytes frames; !delivery->stopped && block_scan_next(&scan, &frames);)
        deliver_frames(delivery, frames);
    bool over = delivery->stopped || (!scan.failed && delivery->source.digest == block->digest);
    if (!over) block_drop_corrupt(block, "its frames are not the ones that were stored");
    block_scan_fini(&scan);
    block_release(block);
    return over;
}

static bool read_from_peer(struct delivery *delivery, struct peer peer, uint64_t digest) {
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

static bool read_from_peers(struct delivery *delivery) {
    struct task *task = delivery->step->task;
    struct message *holders = call_driver(
        task, (struct message){.kind = MSG_LOCATE_BLOCK, .request.block = delivery->block});
    if (!holders) return true;
    struct peers peers = peers_in(holders);
    bool over = false;
    for (size_t i = 0; !over && i < peers.count; i++) {
        if (!peer_equal(peers.items[i], task->executor->self)) {
            over = read_from_peer(delivery, peers.items[i], holders->reply.token);
            continue;
        }
        /* Another task here may have stored it since this one looked. */
        delivery->source = (struct progress){0};
        over = read_local(delivery);
    }
    message_free(holders);
    return over;
}

struct recorder {
    struct sink sink;
    struct delivery *delivery;
    struct chunker chunker;
    struct block *block;
    bool keeping;
    struct replication replication;
};

static void store_chunk(struct recorder *recorder, bool last) {
    rdd_bytes chunk = chunker_take(&recorder->chunker, last);
    if (chunk.size == 0) return;
    struct error error = {0};
    replication_send(&recorder->replication, chunk);
    recorder->keeping = recorder->keeping && block_append(recorder->block, chunk, &error) &&
                        replication_replace_lost(&recorder->replication);
    /* From here on only the digest is needed. */
    if (!recorder->keeping && replication_count(&recorder->replication) == 0)
        recorder->chunker.encoder.compress = false;
}

static bool record_batch(struct sink *sink, const rdd_batch *batch) {
    struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
    struct delivery *delivery = recorder->delivery;
    uint64_t content = chunker_add(&recorder->chunker, batch);
    if (is_due(delivery, content)) push(delivery, batch);
    store_chunk(recorder, false);
    return !task_stopped(delivery->step->task);
}

static void publish(struct recorder *recorder, const struct accumulator_updates *updates) {
    store_chunk(recorder, true);
    if (recorder->keeping) block_seal(recorder->block);
    struct publication publication = {.event = BLOCK_COMPUTED,
                                      .digest = recorder->chunker.digest,
                                      .updates = updates_bytes(updates)};
    replication_finish(&recorder->replication, &publication);
    publication.replicas = replication_count(&recorder->replication);
    store_publish(recorder->block, &publication);
}

static void compute(struct delivery *delivery) {
    const struct step *step = delivery->step;
    rdd_level level = step->node->level;
    struct block_spec spec = {
        .kind = BLOCK_CACHED, .id = delivery->block, .level = level, .epoch = step->node->epoch};
    struct recorder recorder = {.sink.push = record_batch,
                                .delivery = delivery,
                                .chunker.encoder.compress = level_is_serialized(level),
                                .block = block_new(delivery->service->store, spec)};
    /* A task keeps the node it started with, which may have been unpersisted since. */
    recorder.keeping = !block_is_dropped(recorder.block);
    replication_init(&recorder.replication, step->task, recorder.block,
                     recorder.keeping ? rdd_level_copies(level) : 0);

    struct accumulator_updates updates = {0};
    struct step own = *step;
    own.updates = &updates;
    own.sketching = false;
    *step->access = RDD_COMPUTED;
    delivery->source = (struct progress){0};
    /* A cancelled task's input may be out of date, and a level set since then is not purged. */
    if (!task_stopped(step->task) && step_compute(&own, &recorder.sink))
        publish(&recorder, &updates);

    array_fini(&updates.list);
    replication_fini(&recorder.replication);
    chunker_fini(&recorder.chunker);
    block_release(recorder.block);
}

bool persisted_read(const struct step *step, struct sink *sink) {
    struct delivery delivery = {.step = step,
                                .sink = sink,
                                .service = step->task->executor->blocks,
                                .block = {step->node->id, step->partition}};
    if (!read_local(&delivery) && !read_from_peers(&delivery)) compute(&delivery);
    frame_decoder_fini(&delivery.decoder);
    if (task_stopped(step->task)) return false;
    if (delivery.source.batches < delivery.delivered.batches) fail_as_changed(&delivery);
    return !delivery.stopped;
}
