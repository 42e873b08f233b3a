/* Read-only values that functions share. Any thread. */
#include "driver/api/handle.h"

rdd_broadcast *rdd_broadcast_new(rdd_context *context, const void *data, size_t size) {
    struct rdd_spec spec = {
        .node = {.op = OP_BROADCAST, .label = "broadcast", .parameters = {data, size}}};
    rdd *handle = size > 2 * GIB ? handle_error(context, "a broadcast may be at most 2 GiB")
                                 : handle_new(context, &spec);
    handle->broadcast = xmalloc(sizeof *handle->broadcast);
    handle->broadcast->handle = handle;
    return handle->broadcast;
}
