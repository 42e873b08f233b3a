/* Plans shuffles: a node that writes the map outputs, and one that reads them. */
#ifndef DRIVER_API_SHUFFLE_H
#define DRIVER_API_SHUFFLE_H

#include "driver/api/partitioning.h"

/* Returns a new reference to `source` if it is already partitioned that way. */
rdd *make_shuffle(rdd *source, const char *label, const struct partitioner *partitioner);
/* Shuffles by hash, unless equal keys are together already. */
rdd *make_keyed(rdd *source, const char *label, uint32_t key_columns, uint32_t requested);

#endif
