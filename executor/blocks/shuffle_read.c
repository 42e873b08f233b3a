/* Reading a reduce partition from every executor that holds some of it, in map order.
 *
 * Each MSG_READ_SHUFFLE asks a holder for the frames that follow a position, up to a limit in
 * bytes, and the reply gives the next position. So the holder keeps no state between requests.
 *
 * Every holder is asked ahead for its share of a window. A frame larger than that is fetched when
 * it is next in order, so the window holds however many holders there are. */
#include "executor/blocks/map_locations.h"
#include "executor/blocks/service.h"
#include "runtime/base/wire.h"
#include "runtime/plan/parameters.h"
#include "storage/shuffle/shuffle_index.h"

#define LARGEST_SHARE (512 * KIB)
#define LEAST_WINDOW (512 * KIB)

static bool gather(const struct shuffle_answer *answer, struct buffer *to, uint32_t *missing_map) {
    size_t size = 0;
    array_each (piece, &answer->pieces) size += piece->size + sizeof(uint32_t);
    buffer_reserve(to, size);
    struct spillable_reader reader = {0};
    struct error error;
    bool readable = true;
    array_each (piece, &answer->pieces) {
        rdd_bytes frame;
        readable = block_read(piece->block, piece->offset, piece->size, &reader, &frame, &error);
        if (!readable) {
            *missing_map = piece_map(piece);
            break;
        }
        buffer_append(to, frame.data, frame.size);
    }
    spillable_reader_fini(&reader);
    return readable;
}

/* Gives the query the set of the listed maps, which the caller frees. */
static uint64_t *set_listed_maps(struct shuffle_query *query, rdd_bytes payload) {
    const uint32_t *listed = (const void *)payload.data;
    size_t count = payload.size / sizeof *listed;
    query->map_words = count ? listed[count - 1] / 64 + 1 : 0;
    uint64_t *set = xcalloc(query->map_words + 1, sizeof *set);
    for (size_t i = 0; i < count; i++) set[listed[i] / 64] |= (uint64_t)1 << listed[i] % 64;
    query->maps = set;
    return set;
}

void serve_read_shuffle(struct server *server, struct peer from, const struct message *message) {
    const struct read_shuffle *request = &message->read_shuffle;
    struct shuffle_query query = {.node = request->node,
                                  .reducer = request->reducer,
                                  .maps = (const void *)message->payload.data,
                                  .map_words = message->payload.size / sizeof(uint64_t),
                                  .from = {request->from_map, request->from_frame},
                                  .byte_limit = request->byte_limit,
                                  .at_least_one = request->at_least_one};
    uint64_t *set = request->maps_are_listed ? set_listed_maps(&query, message->payload) : NULL;
    struct shuffle_answer answer = {0};
    struct buffer frames = {0}, compressed = {0};
    bool held = store_query_shuffle(server->service->store, &query, &answer);
    struct message reply = {.shuffle_frames = {.next_frame = answer.next.frame,
                                               .next_map = answer.next.map,
                                               .frame_count = (uint32_t)answer.pieces.count,
                                               .missing_map = answer.next.map}};
    if (held && gather(&answer, &frames, &reply.shuffle_frames.missing_map)) {
        rdd_bytes sent = link_compress(&server->service->compression, from, request->node,
                                       buffer_bytes(&frames), &compressed);
        struct buffer *payload = sent.data == frames.data ? &frames : &compressed;
        array_each (piece, &answer.pieces) write_u32(payload, piece_map(piece));
        reply.payload = buffer_bytes(payload);
    } else {
        reply.status = REPLY_MISSING;
    }
    shuffle_answer_fini(&answer);
    server_reply(server, from, message, reply);
    buffer_fini(&frames);
    buffer_fini(&compressed);
    free(set);
}

struct holder {
    struct peer peer;
    bool local;
    const struct map_holder *outputs; /* the maps that it holds */
    struct shuffle_position next;     /* after the frames that have been fetched */
    size_t frame_count;               /* fetched by the last query */
    size_t frames_taken;
    const uint32_t *frame_maps;
    const struct shuffle_piece *pieces; /* those frames, if they are local */
    /* These are used if it is another executor. */
    struct call call;
    struct message *reply;
    rdd_bytes frames;
};

struct shuffle_reader {
    struct task *task;
    struct block_service *service;
    struct block_id partition; /* the shuffle's node, and the reducer */
    struct sink *sink;
    ARRAY(struct holder) holders;
    size_t map_words;
    uint32_t share;
    struct shuffle_answer local;
    ARRAY(uint32_t) local_maps;
    struct spillable_reader spillable;
    struct frame_decoder decoder;
};

static bool fail_missing(struct shuffle_reader *reader, uint32_t map, struct peer holder,
                         enum task_outcome outcome, const char *reason) {
    struct task *task = reader->task;
    if (task_stopped(task)) return false;
    task->end.missing = (struct block_id){reader->partition.node, map};
    task->end.holder = holder;
    if (peer_equal(holder, DRIVER)) return task_fail(task, outcome, "shuffle output %s", reason);
    return task_fail(task, outcome, "shuffle output on executor %u %s", holder.executor, reason);
}

/* On a large cluster a holder has few of the maps, and listing them is shorter than their set. */
static void ask(struct shuffle_reader *reader, struct holder *holder, bool at_least_one) {
    const struct map_holder *outputs = holder->outputs;
    rdd_bytes set = {(const char *)outputs->maps, reader->map_words * sizeof(uint64_t)};
    rdd_bytes list = {(const char *)outputs->listed.items,
                      outputs->listed.count * sizeof(uint32_t)};
    struct message request = {.kind = MSG_READ_SHUFFLE,
                              .read_shuffle = {.node = reader->partition.node,
                                               .reducer = reader->partition.partition,
                                               .byte_limit = reader->share,
                                               .at_least_one = at_least_one,
                                               .maps_are_listed = list.size < set.size,
                                               .from_map = holder->next.map,
                                               .from_frame = holder->next.frame},
                              .payload = list.size < set.size ? list : set};
    call_start(&reader->service->calls, &holder->call, holder->peer, request);
}

static void drop_reply(struct holder *holder) {
    if (holder->reply) message_free(holder->reply);
    holder->reply = NULL;
}

static bool refill_remote(struct shuffle_reader *reader, struct holder *holder) {
    drop_reply(holder);
    if (!call_is_pending(&holder->call)) ask(reader, holder, true);
    holder->reply = call_finish(&reader->service->calls, &holder->call, &reader->task->cancelled);
    if (!holder->reply)
        return fail_missing(reader, ALL_PARTITIONS, holder->peer, TASK_UNREACHABLE,
                            "cannot be reached");
    const struct shuffle_frames *reply = &holder->reply->shuffle_frames;
    if (holder->reply->status != REPLY_OK)
        return fail_missing(reader, reply->missing_map, holder->peer, TASK_MISSING_INPUT,
                            "is gone");

    rdd_bytes payload = holder->reply->payload;
    size_t maps_size = reply->frame_count * sizeof(uint32_t);
    holder->frames = (rdd_bytes){payload.data, payload.size - MIN(maps_size, payload.size)};
    struct error error;
    if (maps_size > payload.size || !frames_verify(holder->frames, &error))
        return fail_missing(reader, ALL_PARTITIONS, holder->peer, TASK_MISSING_INPUT,
                            "arrived damaged");
    holder->frame_maps = (const void *)(payload.data + holder->frames.size);
    holder->frame_count = reply->frame_count;
    holder->next = (struct shuffle_position){reply->next_map, reply->next_frame};
    if (reply->frame_count && holder->next.map != SHUFFLE_END) ask(reader, holder, false);
    return true;
}

static bool refill_local(struct shuffle_reader *reader, struct holder *holder) {
    struct shuffle_query query = {.node = reader->partition.node,
                                  .reducer = reader->partition.partition,
                                  .maps = holder->outputs->maps,
                                  .map_words = reader->map_words,
                                  .from = holder->next,
                                  .byte_limit = LARGEST_SHARE,
                                  .at_least_one = true};
    if (!store_query_shuffle(reader->service->store, &query, &reader->local))
        return fail_missing(reader, reader->local.next.map, holder->peer, TASK_MISSING_INPUT,
                            "is gone");
    reader->local_maps.count = 0;
    array_each (piece, &reader->local.pieces) array_push(&reader->local_maps, piece_map(piece));
    holder->frame_maps = reader->local_maps.items;
    holder->pieces = reader->local.pieces.items;
    holder->frame_count = reader->local_maps.count;
    holder->next = reader->local.next;
    return true;
}

static bool push_frame(struct shuffle_reader *reader, const struct frame_head *frame) {
    const rdd_batch *batch = task_decode(reader->task, &reader->decoder, frame, NULL);
    return batch && reader->sink->push(reader->sink, batch) && !task_stopped(reader->task);
}

static bool push_next(struct shuffle_reader *reader, struct holder *holder, uint32_t map) {
    size_t index = holder->frames_taken++;
    if (!holder->pieces) {
        bool more = push_frame(reader, frames_next(&holder->frames));
        if (holder->frames_taken == holder->frame_count) drop_reply(holder);
        return more;
    }
    const struct shuffle_piece *piece = &holder->pieces[index];
    struct error error;
    rdd_bytes frame;
    if (block_read(piece->block, piece->offset, piece->size, &reader->spillable, &frame, &error))
        return push_frame(reader, frames_next(&frame));
    return fail_missing(reader, map, holder->peer, TASK_MISSING_INPUT, "is damaged");
}

/* No map before this one has a frame left for the reducer. */
static uint32_t next_map(const struct holder *holder) {
    return holder->frames_taken < holder->frame_count ? holder->frame_maps[holder->frames_taken]
                                                      : holder->next.map;
}

static bool push_map(struct shuffle_reader *reader, struct holder *holder, uint32_t map) {
    bool more = true;
    while (more && next_map(holder) <= map) {
        if (holder->frames_taken < holder->frame_count) {
            more = push_next(reader, holder, map);
            continue;
        }
        holder->frames_taken = holder->frame_count = 0;
        more = (holder->local ? refill_local : refill_remote)(reader, holder);
    }
    return more;
}

/* Moves the first holder down to its place in a heap that is ordered by next_map. */
static void sift_down(struct holder **heap, size_t count) {
    struct holder *moved = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && next_map(heap[child + 1]) < next_map(heap[child]);
        if (next_map(heap[child]) >= next_map(moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Merges the holders in map order, skipping the maps that have nothing for the reducer. The holders
 * start out in the order of their first maps, which is a valid heap. */
static bool push_maps(struct shuffle_reader *reader) {
    ARRAY(struct holder *) heap = {0};
    array_each (holder, &reader->holders) array_push(&heap, holder);
    bool more = true;
    while (more && heap.count && next_map(heap.items[0]) != SHUFFLE_END) {
        more = push_map(reader, heap.items[0], next_map(heap.items[0]));
        sift_down(heap.items, heap.count);
    }
    array_fini(&heap);
    return more;
}

/* In a relayed shuffle only one map, the reducer's relay, can have records for it. */
static bool may_have_records(const struct step *step, const struct map_holder *holder) {
    if (step->node->parameters.size == 0) return true;
    uint32_t relay = step->partition / *PARAMETERS(step->node, uint32_t);
    return holder->maps[relay / 64] >> relay % 64 & 1;
}

static void ask_holders(struct shuffle_reader *reader, const struct step *step,
                        const struct map_locations *locations) {
    reader->map_words = locations->map_words;
    size_t remote_count = 0;
    array_each (holder, &locations->holders) {
        if (!may_have_records(step, holder)) continue;
        bool local = peer_equal(holder->peer, reader->task->executor->self);
        array_push(&reader->holders, (struct holder){.peer = holder->peer,
                                                     .local = local,
                                                     .outputs = holder,
                                                     .next.map = holder->listed.items[0]});
        remote_count += !local;
    }
    size_t window = MAX(reader->task->executor->working_memory / 16, LEAST_WINDOW);
    reader->share = (uint32_t)MIN(window / MAX(remote_count, 1), LARGEST_SHARE);
    array_each (holder, &reader->holders)
        if (!holder->local) ask(reader, holder, false);
}

static void shuffle_reader_fini(struct shuffle_reader *reader) {
    array_each (holder, &reader->holders) {
        call_abandon(&reader->service->calls, &holder->call);
        drop_reply(holder);
    }
    array_fini(&reader->holders);
    shuffle_answer_fini(&reader->local);
    array_fini(&reader->local_maps);
    spillable_reader_fini(&reader->spillable);
    frame_decoder_fini(&reader->decoder);
}

bool run_shuffle_read(const struct step *step, struct sink *sink) {
    const struct parent *shuffle = &step->node->parents[0];
    struct shuffle_reader reader = {.task = step->task,
                                    .service = step->task->executor->blocks,
                                    .partition = {shuffle->id, step->partition},
                                    .sink = sink};
    struct map_locations *locations = map_locations_acquire(step->task, shuffle);
    if (!locations)
        return fail_missing(&reader, ALL_PARTITIONS, DRIVER, TASK_MISSING_INPUT, "has been lost");
    ask_holders(&reader, step, locations);
    bool complete = push_maps(&reader);
    shuffle_reader_fini(&reader);
    map_locations_release(locations);
    return complete;
}
