/* A file has a header, the block's frames as they were stored, and its accumulator updates. Loading
 * feeds the batches to whatever would have taken the operator's, so the block is stored, replicated
 * and reported as a computed one is, and gets the same digest. */
#include "executor/blocks/resume_files.h"

#include "executor/blocks/service.h"
#include "runtime/base/clock.h"
#include "runtime/base/random.h"
#include "storage/codec/resume_state.h"
#include "storage/shuffle/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BYTES_PER_WRITE (256 * KIB)

struct saving {
    struct work_item item;
    struct block_service *service;
    struct save_output order;
    struct block *block;
    int descriptor;
    struct buffer records;
    uint64_t checksum;
    int failure; /* the errno of a failed write */
};

static bool succeeded(struct saving *saving, bool success) {
    if (!success && !saving->failure) saving->failure = errno;
    return success;
}

static void add_record(struct saving *saving, enum state_kind kind, uint32_t index,
                       rdd_bytes payload) {
    uint64_t key = random_stream(saving->order.key, saving->order.block.partition);
    state_append(&saving->records, (struct state_record){kind, index, key, payload.size, 0},
                 payload.data, &saving->checksum);
}

/* A cached block goes chunk by chunk, and a map output frame by frame, each with its reducer. */
static bool write_frames(struct saving *saving) {
    struct block *block = saving->block;
    bool by_reducer = block->spec.kind == BLOCK_MAP_OUTPUT;
    const struct segment *segments = (const void *)block->segments.data;
    size_t count = by_reducer ? block->segments.size / sizeof *segments : block->chunk_ends.count;
    struct spillable_reader reader = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        const struct segment *segment = by_reducer ? &segments[i] : NULL;
        struct error error;
        rdd_bytes frames;
        ok = !saving->service->stopping &&
             (segment ? block_read(block, segment->offset, segment_size(segment), &reader, &frames,
                                   &error)
                      : block_read_chunk(block, i, &reader, &frames, &error));
        if (ok) add_record(saving, STATE_FRAMES, segment ? segment->bucket : 0, frames);
        if (ok && saving->records.size >= BYTES_PER_WRITE)
            ok = succeeded(saving, state_write(saving->descriptor, &saving->records));
    }
    spillable_reader_fini(&reader);
    return ok;
}

static bool write_file(struct saving *saving, const char *path) {
    unlink(path); /* a reader may have an older file of this name mapped */
    saving->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (!succeeded(saving, saving->descriptor >= 0)) return false;
    add_record(saving, STATE_HEADER, STATE_VERSION, (rdd_bytes){0});
    bool ok = write_frames(saving);
    add_record(saving, STATE_END, 0, saving->block->updates);
    ok = ok && succeeded(saving, state_write(saving->descriptor, &saving->records) &&
                                     fdatasync(saving->descriptor) == 0);
    ok = succeeded(saving, close(saving->descriptor) == 0) && ok;
    if (!ok) unlink(path);
    return ok;
}

static void save(struct work_item *item) {
    struct saving *saving = CONTAINER_OF(item, struct saving, item);
    struct executor *executor = saving->service->executor;
    const struct save_output *order = &saving->order;
    char *path = state_output_path(executor->settings->resume, order->job, order->key,
                                   order->block.partition);
    uint64_t start = clock_now();
    struct output_saved report = {.order = *order};
    report.saved = saving->block && !saving->service->stopping && write_file(saving, path);
    report.failure = saving->failure;
    report.nanoseconds = clock_now() - start;
    transport_send(executor->transport, DRIVER,
                   &(struct message){.kind = MSG_OUTPUT_SAVED, .output_saved = report});
    block_release(saving->block);
    buffer_fini(&saving->records);
    free(path);
    free(saving);
}

void resume_file_save(struct block_service *service, const struct save_output *order) {
    struct saving saving = {.item.run = save,
                            .service = service,
                            .order = *order,
                            .block = store_find(service->store, order->block)};
    work_queue_submit(&service->saver, xmemdup(&saving, sizeof saving));
}

/* ---- Loading ---- */

/* The whole file is checked first, because records that have been passed on cannot be taken back.
 * Returns its STATE_END, or NULL. */
static const struct state_record *verify(struct state_reader reader) {
    const struct state_record *record;
    struct error error;
    while ((record = state_next(&reader)) && record->kind == STATE_FRAMES)
        if (!frames_verify(state_payload(record), &error)) return NULL;
    return record && record->kind == STATE_END ? record : NULL;
}

static bool replay(const struct step *step, struct state_reader reader, struct map_output *output,
                   struct sink *sink) {
    struct frame_decoder decoder = {0};
    bool ok = true;
    for (const struct state_record *record;
         ok && (record = state_next(&reader)) && record->kind == STATE_FRAMES;)
        for (rdd_bytes frames = state_payload(record); ok && frames.size;) {
            const rdd_batch *batch = task_decode(step->task, &decoder, frames_next(&frames), NULL);
            ok = batch &&
                 (output ? map_output_add(output, record->index, batch) : sink->push(sink, batch));
        }
    frame_decoder_fini(&decoder);
    return ok;
}

bool resume_file_load(const struct step *step, struct sink *sink, bool *complete) {
    const struct node *node = step->node;
    char *path = state_output_path(step->task->executor->settings->resume, node->resume.job,
                                   node->resume.key, step->partition);
    rdd_bytes file = state_map(path);
    free(path);
    struct state_reader reader = {.rest = file};
    const struct state_record *end =
        state_header(&reader, random_stream(node->resume.key, step->partition)) ? verify(reader)
                                                                                : NULL;
    if (end) {
        const struct accumulator_update *updates = (const void *)state_payload(end).data;
        /* Once it is unpersisted, the list is its reader's, and its own updates have been counted.
         */
        for (size_t i = 0; node_is_stored(node) && i < end->size / sizeof *updates; i++)
            array_push(&step->updates->list, updates[i]);
        struct map_output *output = node->op == OP_SHUFFLE_WRITE ? map_output_new(step) : NULL;
        *complete = replay(step, reader, output, sink) && (!output || map_output_commit(output));
        map_output_free(output);
    }
    state_unmap(file);
    return end != NULL;
}
