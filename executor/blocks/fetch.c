/* A block is fetched a chunk at a time with MSG_READ_BLOCK. The holder keeps no state between
 * requests, so each reply describes the block again, and the reader checks that it is still the
 * same one. A repair first asks for the level and the updates with MSG_DESCRIBE_BLOCK. */
#include "executor/blocks/fetch.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REPAIR_NICENESS = 5 };

static struct message describe(const struct block *block, rdd_bytes payload) {
    return (struct message){.block_summary = {.digest = block->digest,
                                              .chunk_count = (uint32_t)block->chunk_ends.count,
                                              .level = block->spec.level},
                            .payload = payload};
}

void serve_describe_block(struct server *server, struct peer from, const struct message *message) {
    struct block *block = store_find(server->service->store, message->block_id);
    struct message missing = {.status = REPLY_MISSING};
    server_reply(server, from, message, block ? describe(block, block->updates) : missing);
    block_release(block);
}

void serve_read_block(struct server *server, struct peer from, const struct message *message) {
    const struct read_block *request = &message->read_block;
    struct block *block = store_find(server->service->store, request->block);
    struct message reply = {.status = REPLY_MISSING};
    struct spillable_reader reader = {0};
    struct error error;
    rdd_bytes chunk;
    struct buffer compressed = {0};
    if (block && request->chunk < block->chunk_ends.count &&
        block_read_chunk(block, request->chunk, &reader, &chunk, &error))
        reply = describe(block, link_compress(&server->service->compression, from,
                                              request->block.node, chunk, &compressed));
    server_reply(server, from, message, reply);
    buffer_fini(&compressed);
    spillable_reader_fini(&reader);
    block_release(block);
}

static void ask_ahead(struct fetch *fetch) {
    uint32_t end = MIN(MAX(fetch->chunk_count, 1), fetch->received + FETCH_WINDOW);
    for (; fetch->asked < end; fetch->asked++)
        call_start(fetch->calls, &fetch->window[fetch->asked % FETCH_WINDOW], fetch->source,
                   (struct message){.kind = MSG_READ_BLOCK,
                                    .read_block = {.block = fetch->block, .chunk = fetch->asked}});
}

/* The copy may have been evicted, or replaced by another that the driver has yet to check. */
static bool is_next_chunk(struct fetch *fetch, const struct message *message) {
    if (!message || message->status != REPLY_OK) return false;
    if (fetch->received == 0) fetch->chunk_count = message->block_summary.chunk_count;
    struct error error;
    return message->block_summary.chunk_count == fetch->chunk_count &&
           message->block_summary.digest == fetch->digest &&
           frames_verify(message->payload, &error);
}

bool fetch_next(struct fetch *fetch, rdd_bytes *frames) {
    if (fetch->received && fetch->received == fetch->chunk_count) return false;
    if (fetch->current) message_free(fetch->current);
    ask_ahead(fetch);
    struct call *call = &fetch->window[fetch->received % FETCH_WINDOW];
    fetch->current = call_finish(fetch->calls, call, fetch->cancelled);
    fetch->failed = !is_next_chunk(fetch, fetch->current);
    if (fetch->failed) return false;
    fetch->received++;
    *frames = fetch->current->payload;
    fetch->failed = !frames_restore(frames, &fetch->restored);
    return !fetch->failed;
}

void fetch_fini(struct fetch *fetch) {
    buffer_fini(&fetch->restored);
    for (size_t i = 0; i < FETCH_WINDOW; i++) call_abandon(fetch->calls, &fetch->window[i]);
    if (fetch->current) message_free(fetch->current);
}

static void list_frames(struct segments *list, uint64_t offset, rdd_bytes frames) {
    while (frames.size) {
        uint64_t size = frames_next(&frames)->size;
        array_push(&list->list,
                   (struct segment){.offset = offset, .size_in_16s = (uint32_t)(size / 16)});
        offset += size;
    }
}

static bool copy_block(struct block_service *service, const struct repair *repair,
                       const struct message *summary) {
    bool is_map_output = summary->block_summary.level == RDD_NONE;
    struct block *block =
        block_new(service->store, (struct block_spec){
                                      .kind = is_map_output ? BLOCK_MAP_OUTPUT : BLOCK_CACHED,
                                      .id = repair->block,
                                      .level = summary->block_summary.level,
                                      .epoch = repair->epoch,
                                      .free_room_only = true,
                                  });
    struct fetch fetch = {.calls = &service->calls,
                          .source = repair->source,
                          .block = repair->block,
                          .digest = summary->block_summary.digest};
    struct error error = {0};
    bool kept = true;
    struct segments segments = {0};
    for (rdd_bytes frames; kept && fetch_next(&fetch, &frames);) {
        if (is_map_output) list_frames(&segments, block->spillable.size, frames);
        kept = block_append(block, frames, &error);
    }
    struct publication publication = {.event = BLOCK_COPIED,
                                      .digest = summary->block_summary.digest,
                                      .updates = summary->payload};
    kept = kept && !fetch.failed && block_seal(block) &&
           (is_map_output ? map_output_publish_copy(block, &publication, &segments)
                          : store_publish(block, &publication));
    array_fini(&segments.list);
    fetch_fini(&fetch);
    block_release(block);
    return kept;
}

void serve_repair(struct server *server, struct peer from, const struct message *message) {
    /* On Linux this lowers the priority of the calling thread alone, so that repair yields to
     * tasks. */
    setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), REPAIR_NICENESS);
    struct block_service *service = server->service;
    struct repair repair = message->repair;
    struct message request = {.kind = MSG_DESCRIBE_BLOCK, .block_id = repair.block};
    struct message *summary = call_and_wait(&service->calls, repair.source, request, NULL);
    repair.succeeded =
        summary && summary->status == REPLY_OK && copy_block(service, &repair, summary);
    if (summary) message_free(summary);
    transport_send(service->executor->transport, from,
                   &(struct message){.kind = MSG_REPAIR_END, .repair = repair});
}
