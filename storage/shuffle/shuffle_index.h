/* Where the frames of one shuffle's map outputs lie, by reduce partition, so that an empty (map,
 * reduce) pair costs nothing. It also answers store_query_shuffle. */
#ifndef STORAGE_SHUFFLE_SHUFFLE_INDEX_H
#define STORAGE_SHUFFLE_SHUFFLE_INDEX_H

#include "storage/blocks/store.h"

struct map_set {
    ARRAY(uint64_t) words;
};

/* A zeroed one is empty. The store's lock guards it. */
struct shuffle_index {
    ARRAY(struct index_part *) parts; /* only the last may be added to */
    struct map_set held;
    uint64_t removals;
};

/* With the store's lock held. */
void shuffle_index_add(struct block *output, const struct segments *segments);
void shuffle_index_remove(struct block *output);
void shuffle_index_fini(struct shuffle_index *index, struct store *store);

/* Without it. If indexes take too much memory, moves the part that lists `output` into a block,
 * which can go to disk like any other. */
void shuffle_index_limit(struct block *output);

#endif
