#include "runtime/net/message.h"

#include "runtime/base/alloc.h"
#include "runtime/base/buffer.h"
#include "runtime/base/pages.h"

#include <stdalign.h>

struct envelope {
    size_t allocated;
    struct message message;
    alignas(16) char payload[];
};

struct message *message_new(const struct message *head, size_t payload_size, char **payload) {
    size_t size = sizeof(struct envelope) + payload_size + PADDING;
    struct envelope *envelope = pages_new_reserved(size);
    envelope->allocated = size;
    envelope->message = *head;
    envelope->message.payload = (rdd_bytes){envelope->payload, payload_size};
    if (payload) *payload = envelope->payload;
    return &envelope->message;
}

void message_free(struct message *message) {
    if (!message) return;
    struct envelope *envelope = CONTAINER_OF(message, struct envelope, message);
    pages_free(envelope, envelope->allocated);
}
