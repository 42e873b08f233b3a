/* MSG_READ_BLOCK asks for chunk `index` of a block. The reply has its frames, with the block's
 * chunk count in `count` and its digest in `token`. The source keeps no state between requests.
 *
 * With READ_SUMMARY the reply has the block's updates instead, and its level in `count`. */
#include "executor/blocks/fetch.h"

#include <sys/resource.h>
#include <unistd.h>

enum { READ_SUMMARY = 1 };
enum { REPAIR_NICENESS = 5 };

void serve_read_block(struct server *server, struct peer from, const struct message *message) {
    const struct request *request = &message->request;
    struct block *block = store_find(server->service->store, request->block);
    struct reply reply = {.status = REPLY_MISSING};
    struct spillable_reader reader = {0};
    struct error error;
    rdd_bytes payload = {0};
    if (block && request->flags & READ_SUMMARY) {
        reply = (struct reply){.count = block->spec.level, .token = block->digest};
        payload = block->updates;
    } else if (block && request->index < block->chunk_ends.count) {
        if (block_read_chunk(block, request->index, &reader, &payload, &error))
            reply =
                (struct reply){.count = (uint32_t)block->chunk_ends.count, .token = block->digest};
        else
            payload = (rdd_bytes){0};
    }
    server_reply(server, from, message, reply, payload);
    spillable_reader_fini(&reader);
    block_release(block);
}

static void ask_ahead(struct fetch *fetch) {
    uint32_t end = MIN(MAX(fetch->chunk_count, 1), fetch->received + FETCH_WINDOW);
    for (; fetch->asked < end; fetch->asked++)
        call_start(fetch->calls, &fetch->window[fetch->asked % FETCH_WINDOW], fetch->source,
                   (struct message){.kind = MSG_READ_BLOCK,
                                    .request = {.block = fetch->block, .index = fetch->asked}});
}

/* The copy may have been evicted, or replaced by another that the driver has yet to check. */
static bool is_next_chunk(struct fetch *fetch, const struct message *message) {
    if (!message || message->reply.status != REPLY_OK) return false;
    if (fetch->received == 0) fetch->chunk_count = message->reply.count;
    struct error error;
    return message->reply.count == fetch->chunk_count && message->reply.token == fetch->digest &&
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
    return true;
}

void fetch_fini(struct fetch *fetch) {
    for (size_t i = 0; i < FETCH_WINDOW; i++) call_abandon(fetch->calls, &fetch->window[i]);
    if (fetch->current) message_free(fetch->current);
}

static bool copy_block(struct block_service *service, const struct repair *repair,
                       const struct message *summary) {
    struct block *block = block_new(service->store, (struct block_spec){
                                                        .kind = BLOCK_CACHED,
                                                        .id = repair->block,
                                                        .level = summary->reply.count,
                                                        .epoch = repair->epoch,
                                                        .free_room_only = true,
                                                    });
    struct fetch fetch = {.calls = &service->calls,
                          .source = repair->source,
                          .block = repair->block,
                          .digest = summary->reply.token};
    struct error error = {0};
    bool kept = true;
    for (rdd_bytes frames; kept && fetch_next(&fetch, &frames);)
        kept = block_append(block, frames, &error);
    struct publication publication = {
        .event = BLOCK_COPIED, .digest = summary->reply.token, .updates = summary->payload};
    kept = kept && !fetch.failed && block_seal(block) && store_publish(block, &publication);
    fetch_fini(&fetch);
    block_release(block);
    return kept;
}

void serve_repair(struct server *server, struct peer from, const struct message *message) {
    /* On Linux this lowers the priority of the calling thread alone, so that repair yields to
     * tasks. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), REPAIR_NICENESS);
    struct block_service *service = server->service;
    struct repair repair = message->repair;
    struct message request = {.kind = MSG_READ_BLOCK,
                              .request = {.block = repair.block, .flags = READ_SUMMARY}};
    struct message *summary = call_and_wait(&service->calls, repair.source, request, NULL);
    repair.succeeded =
        summary && summary->reply.status == REPLY_OK && copy_block(service, &repair, summary);
    if (summary) message_free(summary);
    transport_send(service->executor->transport, from,
                   &(struct message){.kind = MSG_REPAIR_END, .repair = repair});
}
