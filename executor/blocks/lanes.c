/* Map outputs and spools. Both are one block whose frames belong to lanes, with a list of where
 * each frame lies. */
#include "blocks/service.h"
#include "chunker.h"

#include <assert.h>

struct lanes {
    struct task *task;
    struct block *block;
    struct chunker chunker;
    struct segments segments;
};

static struct lanes lanes_for(struct task *task, struct block_plan plan) {
    return (struct lanes){.task = task, .block = block_new(task->executor->blocks->store, plan)};
}

static bool store_chunk(struct lanes *lanes, bool last) {
    rdd_bytes chunk = chunker_take(&lanes->chunker, last);
    if (chunk.size == 0) return true;
    struct error error = {0};
    return block_append(lanes->block, chunk, &error) ||
           task_fail(lanes->task, TASK_NO_STORAGE, "%s", error.message);
}

static bool lanes_add(struct lanes *lanes, uint32_t lane, const rdd_batch *batch) {
    struct chunker *chunker = &lanes->chunker;
    if (batch->count == 0) return true;
    uint64_t offset = chunker->size;
    chunker_add(chunker, batch);
    chunker->digest = digest_add(chunker->digest, lane);
    array_push(&lanes->segments.list,
               (struct segment){offset, lane, (uint32_t)((chunker->size - offset) / 16)});
    return store_chunk(lanes, false);
}

static bool lanes_seal(struct lanes *lanes) {
    bool sealed =
        !task_stopped(lanes->task) && store_chunk(lanes, true) && block_seal(lanes->block);
    chunker_fini(&lanes->chunker);
    return sealed;
}

static void lanes_fini(struct lanes *lanes) {
    block_release(lanes->block);
    chunker_fini(&lanes->chunker);
    array_fini(&lanes->segments.list);
}

struct map_output {
    struct lanes lanes;
    const struct tallies *tallies;
};

struct map_output *map_output_new(const struct step *step) {
    struct block_plan plan = {.kind = BLOCK_MAP_OUTPUT, .id = {step->node->id, step->partition}};
    struct map_output output = {lanes_for(step->task, plan), step->tallies};
    return xmemdup(&output, sizeof output);
}

bool map_output_add(struct map_output *output, uint32_t reducer, const rdd_batch *batch) {
    return lanes_add(&output->lanes, reducer, batch);
}

bool map_output_commit(struct map_output *output) {
    struct lanes *lanes = &output->lanes;
    if (!lanes_seal(lanes)) return false;
    const struct node *node = executor_node(lanes->task->executor, lanes->block->plan.id.node);
    if (node) node_release(node);
    struct publication publication = {.event = BLOCK_COMPUTED,
                                      .digest = lanes->chunker.digest,
                                      .tallies = tallies_bytes(output->tallies),
                                      .segments = &lanes->segments};
    return (node && store_publish(lanes->block, &publication)) ||
           task_fail(lanes->task, TASK_FAILED,
                     "the shuffle was dropped while it was being written");
}

void map_output_free(struct map_output *output) {
    if (output) lanes_fini(&output->lanes);
    free(output);
}

struct spool {
    struct lanes lanes;
    bool closed; /* then the segments are sorted by lane */
};

struct spool_reader {
    struct lanes *lanes;
    uint32_t lane;
    size_t next;
    struct tape_reader tape;
    struct frame_decoder decoder;
};

struct spool *spool_new(struct task *task) {
    struct spool spool = {.lanes = lanes_for(task, (struct block_plan){.kind = BLOCK_SPOOL})};
    return xmemdup(&spool, sizeof spool);
}

bool spool_add(struct spool *spool, uint32_t lane, const rdd_batch *batch) {
    assert(!spool->closed);
    return lanes_add(&spool->lanes, lane, batch);
}

void spool_free(struct spool *spool) {
    if (spool) lanes_fini(&spool->lanes);
    free(spool);
}

static int compare_segments(const void *left, const void *right) {
    const struct segment *a = left;
    const struct segment *b = right;
    if (a->lane != b->lane) return a->lane < b->lane ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void spool_close(struct spool *spool) {
    struct segments *segments = &spool->lanes.segments;
    spool->closed = true;
    if (segments->list.count && lanes_seal(&spool->lanes))
        qsort(segments->list.items, segments->list.count, sizeof(struct segment), compare_segments);
    else
        segments->list.count = 0;
}

struct spool_reader *spool_reader_new(struct spool *spool, uint32_t lane) {
    if (!spool->closed) spool_close(spool);
    struct spool_reader reader = {
        .lanes = &spool->lanes,
        .lane = lane,
        .next = array_partition_point(segment, &spool->lanes.segments.list, segment->lane < lane)};
    return xmemdup(&reader, sizeof reader);
}

const rdd_batch *spool_reader_next(struct spool_reader *reader) {
    struct lanes *lanes = reader->lanes;
    if (reader->next == lanes->segments.list.count || task_stopped(lanes->task)) return NULL;
    const struct segment *segment = &lanes->segments.list.items[reader->next];
    if (segment->lane != reader->lane) return NULL;
    reader->next++;
    struct error error;
    rdd_bytes frame;
    if (block_read(lanes->block, segment->offset, segment_size(segment), &reader->tape, &frame,
                   &error))
        return task_decode(lanes->task, &reader->decoder, frames_next(&frame), NULL);
    task_fail(lanes->task, TASK_NO_STORAGE,
              "cannot read back a spill: %s; set RDD_LOCAL_DIR or raise RDD_MEMORY", error.message);
    return NULL;
}

void spool_reader_free(struct spool_reader *reader) {
    if (!reader) return;
    tape_reader_fini(&reader->tape);
    frame_decoder_fini(&reader->decoder);
    free(reader);
}
