/* Feeds a link's decoder arbitrary bytes, cut at arbitrary places. Whatever it accepts must encode
 * back to the very same bytes, and nothing may stay allocated. */
#include "runtime/base/wire.h"
#include "runtime/base/alloc.h"
#include "runtime/base/pages.h"
#include "runtime/net/decoder.h"

#include <stdlib.h>

static void check(struct message *message, struct reader *original) {
    if (!message) return;
    struct message head;
    read_into(original, &head, sizeof head);
    rdd_bytes payload = read_span(original, head.payload.size);
    if (original->failed || (uint32_t)message->kind >= MSG_KINDS || message->kind != head.kind ||
        message->call != head.call || message->payload.size != payload.size ||
        memcmp(message->payload.data, payload.data, payload.size) != 0)
        abort();
    message_free(message);
}

/* Gigabytes that never arrive are legal, and so slow to sanitize that they would stall the search.
 */
static bool promises_much(struct reader stream) {
    while (!stream.failed) {
        struct message head;
        read_into(&stream, &head, sizeof head);
        if (head.payload.size > MIB && head.payload.size <= MAX_PAYLOAD) return true;
        read_span(&stream, head.payload.size);
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct reader stream = {.rest = {(const char *)data, size}};
    uint32_t cuts = read_u32(&stream);
    if (stream.failed || promises_much(stream)) return 0;
    struct reader original = stream;
    struct decoder decoder = {0};
    for (; stream.rest.size && !decoder.failed; cuts = cuts >> 7 | cuts << 25) {
        size_t length = MIN(1 + cuts % 256, stream.rest.size);
        if (cuts & 256 && decoder.message) {
            length = MIN(length, decoder.unfilled.iov_len);
            read_into(&stream, decoder.unfilled.iov_base, length);
            check(decoder_filled(&decoder, length), &original);
            continue;
        }
        rdd_bytes piece = read_span(&stream, length);
        for (struct message *message; (message = decoder_next(&decoder, &piece));)
            check(message, &original);
    }
    decoder_fini(&decoder);
    if (pages_in_use()) abort();
    return 0;
}
