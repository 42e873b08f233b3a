/* Where the frames of one shuffle's map outputs lie, by reduce partition, so that an empty (map,
 * reduce) pair costs nothing. A zeroed one is empty. The store's lock guards it. */
#ifndef SHUFFLE_INDEX_H
#define SHUFFLE_INDEX_H

#include "base/map.h"
#include "store.h"

struct map_set {
    ARRAY(uint64_t) words;
};

void map_set_add(struct map_set *set, uint32_t map);

struct shuffle_index {
    ARRAY(struct segments) reducers; /* in shuffle_position order; a segment's lane is its map */
    struct map_set held;
    struct map_set removed; /* whose segments are still listed */
};

void shuffle_index_add(struct shuffle_index *index, uint32_t map, const struct segments *segments);
void shuffle_index_remove(struct shuffle_index *index, uint32_t map);
/* As store_query_shuffle, given the outputs by map. Takes no references. */
bool shuffle_index_query(const struct shuffle_index *index, const struct map *outputs,
                         const struct shuffle_query *query, struct shuffle_answer *answer);
void shuffle_index_fini(struct shuffle_index *index);

#endif
