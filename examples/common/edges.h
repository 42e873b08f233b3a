/* Graphs: a `from to` line per edge. A file's ids are any 64-bit integers, all signed or all
 * unsigned; either kind is held as i64. */
#ifndef COMMON_EDGES_H
#define COMMON_EDGES_H

#include "options.h"

struct graph {
    rdd *edges;                     /* of (i64 from, i64 to) */
    rdd_accumulator negative, huge; /* count the ids that fit only a signed or an unsigned type */
};

/* The first argument's edges. */
struct graph read_graph(const struct options *options);
/* Prepares (i64 id, f64 value) records for saving, with the ids as the file spelled them. An action
 * must have read the edges. Exits if they mix both kinds of id. */
rdd *with_original_ids(const struct options *options, const struct graph *graph, rdd *values);

#endif
