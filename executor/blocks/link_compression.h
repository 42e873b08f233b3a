/* Compresses frames on their way to a peer, when that is faster than sending them as they are. Any
 * thread.
 *
 * The choice compares measurements: the link's speed, which the transport reports, and the time and
 * the saving that compression has had on the same RDD's frames. A receiver that reads the frames
 * decodes them as usual, and one that stores them first calls frames_restore. */
#ifndef EXECUTOR_BLOCKS_LINK_COMPRESSION_H
#define EXECUTOR_BLOCKS_LINK_COMPRESSION_H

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

#endif
