#include "executor/blocks/link_compression.h"

#include "runtime/base/clock.h"
#include "runtime/base/wire.h"

/* In bytes a second. No codec keeps up with a faster link, so none is tried. */
#define FAST_LINK 1e9
/* Decoding costs the receiver about half of what encoding costs the sender. */
#define COST_FACTOR 1.5
/* How much of a running average remains after each measurement. */
#define DECAY 0.9

/* Data that did not pay is tried again after this many messages, since it may have changed. */
enum { MESSAGES_PER_TRIAL = 64, MOST_IDLE = 4 };

/* An encoder learns the codecs that suit an RDD's columns, so each is kept for one RDD. */
struct compressor {
    uint32_t node;
    struct frame_encoder encoder;
    double seconds, saved_bytes; /* decaying sums */
    uint32_t messages_skipped;
};

void link_compression_init(struct link_compression *compression, struct transport *transport) {
    *compression =
        (struct link_compression){.transport = transport, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void compressor_free(struct compressor *compressor) {
    if (compressor) frame_encoder_fini(&compressor->encoder);
    free(compressor);
}

void link_compression_fini(struct link_compression *compression) {
    array_each (compressor, &compression->idle) compressor_free(*compressor);
    array_fini(&compression->idle);
}

static struct compressor *remove_idle(struct link_compression *compression, size_t index) {
    struct compressor **at = &compression->idle.items[index], *removed = *at;
    memmove(at, at + 1, (--compression->idle.count - index) * sizeof *at);
    return removed;
}

static struct compressor *take_compressor(struct link_compression *compression, uint32_t node) {
    struct compressor *found = NULL, fresh = {.node = node, .encoder.compress = true};
    pthread_mutex_lock(&compression->lock);
    for (size_t i = compression->idle.count; !found && i-- > 0;)
        if (compression->idle.items[i]->node == node) found = remove_idle(compression, i);
    pthread_mutex_unlock(&compression->lock);
    return found ? found : xmemdup(&fresh, sizeof fresh);
}

static void return_compressor(struct link_compression *compression, struct compressor *compressor) {
    pthread_mutex_lock(&compression->lock);
    array_push(&compression->idle, compressor);
    struct compressor *oldest =
        compression->idle.count > MOST_IDLE ? remove_idle(compression, 0) : NULL;
    pthread_mutex_unlock(&compression->lock);
    compressor_free(oldest);
}

rdd_bytes link_compress(struct link_compression *compression, struct peer to, uint32_t node,
                        rdd_bytes frames, struct buffer *spare) {
    if (frames.size < 4 * KIB) return frames;
    double speed = transport_speed(compression->transport, to);
    if (speed == 0 || speed > FAST_LINK) return frames;
    struct compressor *compressor = take_compressor(compression, node);
    bool pays = compressor->saved_bytes / speed >= COST_FACTOR * compressor->seconds;
    if (pays || ++compressor->messages_skipped % MESSAGES_PER_TRIAL == 0) {
        uint64_t start = clock_thread_time();
        spare->size = 0;
        frames_compress_for_transit(&compressor->encoder, frames, spare);
        compressor->seconds =
            DECAY * compressor->seconds + (double)(clock_thread_time() - start) / SECOND;
        compressor->saved_bytes =
            DECAY * compressor->saved_bytes + (double)(frames.size - spare->size);
        frames = buffer_bytes(spare);
    }
    return_compressor(compression, compressor);
    return frames;
}
