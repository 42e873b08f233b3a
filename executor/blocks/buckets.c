/* Map outputs and spill files. Each is one block whose frames belong to buckets, with a list of
 * where each frame lies. A map output ends with one more frame, which lists the others' reducers,
 * so that an executor that copies it can make the list again. */
#include "executor/blocks/service.h"
#include "runtime/base/assert.h"
#include "storage/blocks/chunker.h"
#include "storage/shuffle/shuffle_index.h"

struct buckets {
    struct task *task;
    struct block *block;
    struct chunker chunker;
    struct segments segments;
};

static struct buckets buckets_for(struct task *task, struct block_spec spec) {
    return (struct buckets){.task = task, .block = block_new(task->executor->blocks->store, spec)};
}

static bool store_chunk(struct buckets *buckets, bool last) {
    rdd_bytes chunk = chunker_take(&buckets->chunker, last);
    if (chunk.size == 0) return true;
    struct error error = {0};
    if (!block_append(buckets->block, chunk, &error))
        return task_fail(buckets->task, TASK_NO_STORAGE, "%s", error.message);
    chunker_follow_disk(&buckets->chunker, buckets->block);
    return true;
}

static bool buckets_add(struct buckets *buckets, uint32_t bucket, const rdd_batch *batch) {
    struct chunker *chunker = &buckets->chunker;
    if (batch->count == 0) return true;
    uint64_t offset = chunker->size;
    chunker_add(chunker, batch);
    chunker->digest = digest_add(chunker->digest, bucket);
    array_push(&buckets->segments.list,
               (struct segment){offset, bucket, (uint32_t)((chunker->size - offset) / 16)});
    return store_chunk(buckets, false);
}

static bool buckets_seal(struct buckets *buckets) {
    bool sealed =
        !task_stopped(buckets->task) && store_chunk(buckets, true) && block_seal(buckets->block);
    chunker_fini(&buckets->chunker);
    return sealed;
}

static void buckets_fini(struct buckets *buckets) {
    block_release(buckets->block);
    chunker_fini(&buckets->chunker);
    array_fini(&buckets->segments.list);
}

struct map_output {
    struct buckets buckets;
    const struct accumulator_updates *updates;
};

struct map_output *map_output_new(const struct step *step) {
    struct block_spec spec = {.kind = BLOCK_MAP_OUTPUT, .id = {step->node->id, step->partition}};
    struct map_output output = {buckets_for(step->task, spec), step->updates};
    return xmemdup(&output, sizeof output);
}

bool map_output_add(struct map_output *output, uint32_t reducer, const rdd_batch *batch) {
    return buckets_add(&output->buckets, reducer, batch);
}

static void add_reducers_frame(struct buckets *buckets) {
    uint32_t count = (uint32_t)buckets->segments.list.count;
    uint32_t *reducers = xmalloc(count * sizeof *reducers + PADDING);
    for (uint32_t i = 0; i < count; i++) reducers[i] = buckets->segments.list.items[i].bucket;
    rdd_column column = {.data = (const char *)reducers, .width = sizeof *reducers};
    chunker_add(&buckets->chunker,
                &(rdd_batch){.count = count, .column_count = 1, .columns = &column});
    free(reducers);
}

bool map_output_publish_copy(struct block *block, const struct publication *publication,
                             struct segments *frames) {
    struct segment last = array_pop(&frames->list);
    struct spillable_reader reader = {0};
    struct frame_decoder decoder = {0};
    struct error error;
    rdd_bytes frame;
    const rdd_batch *reducers =
        block_read(block, last.offset, segment_size(&last), &reader, &frame, &error)
            ? frame_decode(&decoder, frames_next(&frame), NULL, &error)
            : NULL;
    bool is_sound = reducers && reducers->count == frames->list.count;
    for (size_t i = 0; is_sound && i < frames->list.count; i++)
        memcpy(&frames->list.items[i].bucket, reducers->columns[0].data + i * sizeof(uint32_t),
               sizeof(uint32_t));
    frame_decoder_fini(&decoder);
    spillable_reader_fini(&reader);
    return is_sound && shuffle_publish(block, publication, frames);
}

bool map_output_commit(struct map_output *output) {
    struct buckets *buckets = &output->buckets;
    add_reducers_frame(buckets);
    if (!buckets_seal(buckets)) return false;
    /* The store would keep the output of a released shuffle for ever. */
    const struct node *node = executor_require(buckets->task, buckets->block->spec.id.node);
    if (node) node_release(node);
    if (buckets->task->executor->settings->resume[0]) {
        size_t size = buckets->segments.list.count * sizeof(struct segment);
        buckets->block->segments = (rdd_bytes){xmemdup(buckets->segments.list.items, size), size};
    }
    struct publication publication = {.event = BLOCK_COMPUTED,
                                      .digest = buckets->chunker.digest,
                                      .updates = updates_bytes(output->updates)};
    return (node && shuffle_publish(buckets->block, &publication, &buckets->segments)) ||
           task_fail(buckets->task, TASK_FAILED,
                     "the shuffle was dropped while it was being written");
}

void map_output_free(struct map_output *output) {
    if (output) buckets_fini(&output->buckets);
    free(output);
}

struct spill_file {
    struct buckets buckets;
    bool closed; /* then the segments are sorted by bucket */
};

struct spill_file_reader {
    struct buckets *buckets;
    uint32_t bucket;
    size_t next;
    struct spillable_reader spillable;
    struct frame_decoder decoder;
};

struct spill_file *spill_file_new(struct task *task) {
    struct spill_file spill_file = {
        .buckets = buckets_for(task, (struct block_spec){.kind = BLOCK_SPILL_FILE})};
    return xmemdup(&spill_file, sizeof spill_file);
}

bool spill_file_add(struct spill_file *spill_file, uint32_t bucket, const rdd_batch *batch) {
    ASSERT(!spill_file->closed);
    return buckets_add(&spill_file->buckets, bucket, batch);
}

void spill_file_free(struct spill_file *spill_file) {
    if (spill_file) buckets_fini(&spill_file->buckets);
    free(spill_file);
}

static int compare_segments(const void *left, const void *right) {
    const struct segment *a = left;
    const struct segment *b = right;
    if (a->bucket != b->bucket) return a->bucket < b->bucket ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void spill_file_close(struct spill_file *spill_file) {
    struct segments *segments = &spill_file->buckets.segments;
    spill_file->closed = true;
    if (segments->list.count && buckets_seal(&spill_file->buckets))
        qsort(segments->list.items, segments->list.count, sizeof(struct segment), compare_segments);
    else
        segments->list.count = 0;
}

struct spill_file_reader *spill_file_reader_new(struct spill_file *spill_file, uint32_t bucket) {
    if (!spill_file->closed) spill_file_close(spill_file);
    struct spill_file_reader reader = {
        .buckets = &spill_file->buckets,
        .bucket = bucket,
        .next = array_partition_point(segment, &spill_file->buckets.segments.list,
                                      segment->bucket < bucket)};
    return xmemdup(&reader, sizeof reader);
}

const rdd_batch *spill_file_reader_next(struct spill_file_reader *reader) {
    struct buckets *buckets = reader->buckets;
    if (reader->next == buckets->segments.list.count || task_stopped(buckets->task)) return NULL;
    const struct segment *segment = &buckets->segments.list.items[reader->next];
    if (segment->bucket != reader->bucket) return NULL;
    reader->next++;
    struct error error;
    rdd_bytes frame;
    if (block_read(buckets->block, segment->offset, segment_size(segment), &reader->spillable,
                   &frame, &error))
        return task_decode(buckets->task, &reader->decoder, frames_next(&frame), NULL);
    task_fail(buckets->task, TASK_NO_STORAGE,
              "cannot read back a spill: %s; set RDD_LOCAL_DIR or raise RDD_MEMORY", error.message);
    return NULL;
}

void spill_file_reader_free(struct spill_file_reader *reader) {
    if (!reader) return;
    spillable_reader_fini(&reader->spillable);
    frame_decoder_fini(&reader->decoder);
    free(reader);
}
