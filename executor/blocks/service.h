/* The block service's state, shared by the files of this folder and nobody else. */
#ifndef EXECUTOR_BLOCKS_SERVICE_H
#define EXECUTOR_BLOCKS_SERVICE_H

#include "executor/blocks/blocks.h"
#include "executor/blocks/calls.h"
#include "storage/blocks/store.h"
#include "storage/codec/link_compression.h"
#include "storage/shuffle/segment.h"

enum { MAX_SERVERS = 8 };

/* A thread that answers other executors. */
struct server {
    struct block_service *service;
    struct work_queue queue;
    struct map incoming; /* replicas being received, by sender and stream */
};

struct block_service {
    struct executor *executor;
    struct store_listener listener;
    struct store *store;
    struct calls calls;
    struct broadcasts *broadcasts;
    struct location_cache *locations;
    struct link_compression compression;
    atomic_uint_fast64_t replicas_begun;
    atomic_uint last_refused_node; /* the last node with a block that no peer had room for, or 0 */
    struct server servers[MAX_SERVERS];
    uint32_t server_count;
    uint32_t next_server;         /* the network thread's */
    pthread_mutex_t refusal_lock; /* held while a replica is checked against this, and published */
    uint64_t last_refused_task;   /* see MSG_REFUSE_REPLICAS */
    struct server repairer;
    struct work_queue saver; /* writes to the resume folder */
    atomic_bool stopping;
};

/* Runs on a server's thread, and borrows the message. */
typedef void message_server(struct server *server, struct peer from, const struct message *message);

message_server serve_describe_block;
message_server serve_read_block;
message_server serve_put_block;
message_server serve_read_shuffle;
message_server serve_locate_maps;
message_server serve_broadcast_piece;
message_server serve_repair;
/* Discards the replicas that `from` was sending. It has no message. */
message_server discard_incoming_replicas;
/* Discards every incoming replica, once the server's thread has ended. */
void incoming_replicas_fini(struct server *server);

/* Sends `reply` as the MSG_REPLY to `request`. Does nothing if that is not a call. */
void server_reply(struct server *server, struct peer to, const struct message *request,
                  struct message reply);

/* Publishes a sealed copy of a peer's map output. `frames` has the offset and size of each of its
 * frames, and this fills in their reducers. */
bool map_output_publish_copy(struct block *block, const struct publication *publication,
                             struct segments *frames);

/* As frame_decode, but a failure is the task's. */
const rdd_batch *task_decode(struct task *task, struct frame_decoder *decoder,
                             const struct frame_head *frame, const bool *wanted);

static inline rdd_bytes updates_bytes(const struct accumulator_updates *updates) {
    return (rdd_bytes){(const char *)updates->list.items,
                       updates->list.count * sizeof(struct accumulator_update)};
}

/* The peers that the driver's reply lists. */
struct peers {
    const struct peer *items;
    size_t count;
};

static inline struct peers peers_in(const struct message *reply) {
    return (struct peers){(const void *)reply->payload.data,
                          reply->payload.size / sizeof(struct peer)};
}

#endif
