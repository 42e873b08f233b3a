/* RDDs that are made from the driver's records, or by a function that pulls its input. */
#ifndef DRIVER_API_SOURCES_H
#define DRIVER_API_SOURCES_H

#include "driver/api/handle.h"

/* Copies a batch of any length. */
rdd *make_parallel(rdd_context *context, const rdd_batch *rows, struct schema schema,
                   uint32_t partitions);

/* Runs an RDD_ROLE_STREAM function on 0 to 2 sources. `partitions` matters only with none. */
rdd *make_stream(rdd_context *context, rdd *const *sources, uint32_t source_count,
                 const char *label, rdd_fn fn, struct schema schema, uint32_t partitions);

#endif
