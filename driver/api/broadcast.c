/* Read-only values that functions share. Any thread. */
#include "driver/api/handle.h"
#include "runtime/plan/parameters.h"

static rdd *make_broadcast(rdd_context *context, const void *data, size_t size) {
    struct rdd_spec spec = {.node = {.op = OP_BROADCAST, .label = "broadcast", .partitions = 1}};
    struct buffer parameters = {0};
    buffer_append(&parameters, &(struct broadcast_parameters){.size = size},
                  sizeof(struct broadcast_parameters));
    if (size > SMALL_BROADCAST_BYTES) spec.input = xcalloc(1, sizeof *spec.input);
    buffer_append(spec.input ? spec.input : &parameters, data, size);
    spec.node.parameters = buffer_bytes(&parameters);
    rdd *handle = handle_new(context, &spec);
    buffer_fini(&parameters);
    return handle;
}

rdd_broadcast *rdd_broadcast_new(rdd_context *context, const void *data, size_t size) {
    rdd *handle = size > 2 * GIB ? handle_error(context, "a broadcast may be at most 2 GiB")
                                 : make_broadcast(context, data, size);
    handle->broadcast = xmalloc(sizeof *handle->broadcast);
    handle->broadcast->handle = handle;
    return handle->broadcast;
}
