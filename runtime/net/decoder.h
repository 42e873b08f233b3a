/* Turns a link's bytes back into messages. On the wire a message is its struct, with no payload
 * pointer, and then its payload. One thread uses a decoder; a zeroed one is ready. */
#ifndef RUNTIME_NET_DECODER_H
#define RUNTIME_NET_DECODER_H

#include "runtime/net/message.h"

#include <sys/uio.h>

struct decoder {
    struct message head;
    size_t head_size;        /* received so far */
    struct message *message; /* whose payload is arriving */
    struct iovec unfilled;   /* the part of that payload still to come */
    bool failed;             /* the bytes were not a message, so the link must close */
};

static inline struct message wire_head(const struct message *message, size_t payload_size) {
    struct message head = *message;
    head.payload = (rdd_bytes){NULL, payload_size};
    return head;
}

/* Consumes `input` up to the end of the next message, and returns that. NULL once the input is used
 * up or the decoder has failed. */
struct message *decoder_next(struct decoder *decoder, rdd_bytes *input);
/* Call this after reading `size` bytes directly into `unfilled`. Returns the message if it is now
 * complete. */
struct message *decoder_filled(struct decoder *decoder, size_t size);
void decoder_fini(struct decoder *decoder);

#endif
