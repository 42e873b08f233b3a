/* Compresses frames and broadcasts on their way to a peer, when that is faster than sending them as
 * they are (payoff.h). Any thread.
 *
 * A receiver that reads the frames decodes them as usual, and one that stores them first calls
 * frames_restore. */
#ifndef STORAGE_CODEC_LINK_COMPRESSION_H
#define STORAGE_CODEC_LINK_COMPRESSION_H

#include "runtime/net/transport.h"
#include "storage/codec/frame.h"

#include <pthread.h>

struct link_compression {
    struct transport *transport;
    pthread_mutex_t lock;
    ARRAY(struct compressor *) idle; /* least recently used first */
};

void link_compression_init(struct link_compression *compression, struct transport *transport);
void link_compression_fini(struct link_compression *compression);

/* What to send for some frames of RDD `node`: `frames` itself, or what replaced the contents of
 * `spare`. */
rdd_bytes link_compress(struct link_compression *compression, struct peer to, uint32_t node,
                        rdd_bytes frames, struct buffer *spare);

/* Sends a reply whose payload is a piece of the broadcast `node`. */
void link_send_piece(struct link_compression *compression, struct peer to, uint32_t node,
                     struct message reply);
/* Fills `to` from such a reply. False if the piece is not of that size. */
bool link_receive_piece(const struct message *reply, char *to, size_t size);

#endif
