/* Deals records out to lanes, and hands each lane's on in full batches, within a fixed memory. */
#ifndef KEYED_SCATTER_H
#define KEYED_SCATTER_H

#include "data/builder.h"

/* Embed it as the first member of the owner's state. */
struct scatter {
    bool (*deliver)(struct scatter *scatter, uint32_t lane, const rdd_batch *batch);
    struct schema schema;
    uint32_t lane_count;
    size_t limit;
    /* The rest starts zeroed. */
    struct outlet **outlets;
    uint32_t *counts;
    size_t held;
};

/* `lanes` has one for each record. These return false if `deliver` did. */
bool scatter_add(struct scatter *scatter, const rdd_batch *batch, const uint32_t *lanes);
/* Delivers what is held, and gives its memory back. */
bool scatter_flush(struct scatter *scatter);
void scatter_fini(struct scatter *scatter);

#endif
