#include "storage/codec/link_compression.h"

#include "runtime/base/clock.h"
#include "runtime/base/wire.h"
#include "storage/codec/codec.h"
#include "storage/codec/payoff.h"

enum { MOST_IDLE = 4 };

/* An encoder learns the codecs that suit an RDD's columns, so each is kept for one RDD. */
struct compressor {
    uint32_t node;
    struct frame_encoder encoder;
    struct payoff payoff;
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

/* Returns NULL if `size` bytes should go to the peer as they are. */
static struct compressor *compressor_for(struct link_compression *compression, struct peer to,
                                         uint32_t node, size_t size) {
    double speed = size < 4 * KIB ? 0 : transport_speed(compression->transport, to);
    if (!medium_is_slow(speed)) return NULL;
    struct compressor *compressor = take_compressor(compression, node);
    if (payoff_favours_compressing(&compressor->payoff, speed)) return compressor;
    return_compressor(compression, compressor);
    return NULL;
}

rdd_bytes link_compress(struct link_compression *compression, struct peer to, uint32_t node,
                        rdd_bytes frames, struct buffer *spare) {
    struct compressor *compressor = compressor_for(compression, to, node, frames.size);
    if (!compressor) return frames;
    uint64_t start = clock_thread_time();
    spare->size = 0;
    frames_compress_for_transit(&compressor->encoder, frames, spare);
    payoff_record(&compressor->payoff, start, frames.size, spare->size);
    return_compressor(compression, compressor);
    return buffer_bytes(spare);
}

void link_send_piece(struct link_compression *compression, struct peer to, uint32_t node,
                     struct message reply) {
    rdd_bytes plain = reply.payload;
    struct buffer coded = {0};
    struct compressor *compressor = compressor_for(compression, to, node, plain.size);
    if (compressor) {
        uint64_t start = clock_thread_time();
        reply.input_batch.codec = codec_encode(codec_choose(plain, 0), plain, 0, &coded);
        reply.payload = buffer_bytes(&coded);
        payoff_record(&compressor->payoff, start, plain.size, coded.size);
        return_compressor(compression, compressor);
    }
    transport_send(compression->transport, to, &reply);
    buffer_fini(&coded);
}

bool link_receive_piece(const struct message *reply, char *to, size_t size) {
    return codec_decode(reply->input_batch.codec, reply->payload, 0, to, size);
}
