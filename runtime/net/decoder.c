#include "runtime/net/decoder.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"
#include "runtime/base/wire.h"

static size_t take(rdd_bytes *input, void *to, size_t wanted) {
    struct reader reader = {.rest = *input};
    size_t size = MIN(wanted, input->size);
    read_into(&reader, to, size);
    *input = reader.rest;
    return size;
}

static bool read_head(struct decoder *decoder, rdd_bytes *input) {
    struct message *head = &decoder->head;
    size_t have = decoder->head_size;
    decoder->head_size += take(input, (char *)head + have, sizeof *head - have);
    if (decoder->head_size < sizeof *head) return false;
    decoder->failed =
        (uint32_t)head->kind >= MSG_KINDS || head->payload.data || head->payload.size > MAX_PAYLOAD;
    if (decoder->failed) return false;
    char *payload;
    decoder->message = message_new(head, head->payload.size, &payload);
    decoder->unfilled = (struct iovec){payload, head->payload.size};
    decoder->head_size = 0;
    return true;
}

struct message *decoder_next(struct decoder *decoder, rdd_bytes *input) {
    if (!decoder->message && !read_head(decoder, input)) return NULL;
    return decoder_filled(decoder,
                          take(input, decoder->unfilled.iov_base, decoder->unfilled.iov_len));
}

struct message *decoder_filled(struct decoder *decoder, size_t size) {
    ASSERT(decoder->message && size <= decoder->unfilled.iov_len);
    decoder->unfilled.iov_base = (char *)decoder->unfilled.iov_base + size;
    decoder->unfilled.iov_len -= size;
    if (decoder->unfilled.iov_len) return NULL;
    struct message *message = decoder->message;
    decoder->message = NULL;
    return message;
}

void decoder_fini(struct decoder *decoder) {
    message_free(decoder->message);
    *decoder = (struct decoder){0};
}
