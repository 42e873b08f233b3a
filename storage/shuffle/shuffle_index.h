/* The map outputs that one executor holds, indexed by reduce partition, so that an empty (map,
 * reduce) pair costs nothing. Any thread but the network thread: these calls may wait for the disk.
 */
#ifndef STORAGE_SHUFFLE_SHUFFLE_INDEX_H
#define STORAGE_SHUFFLE_SHUFFLE_INDEX_H

#include "storage/blocks/store.h"
#include "storage/shuffle/segment.h"

/* As store_publish, for a map output whose frames `segments` lists. If the store has an older
 * output of that map with other records, the older one stays and is reported again. */
bool shuffle_publish(struct block *output, const struct publication *publication,
                     const struct segments *segments);

/* A place in a reduce partition, whose frames are ordered by map, then by offset. It counts frames
 * and not bytes, since a map output that is computed again may be compressed differently. */
struct shuffle_position {
    uint32_t map;
    uint32_t frame; /* among that map's frames for this reducer */
};

/* The `map` of the position after the last frame. */
#define SHUFFLE_END ALL_PARTITIONS

struct shuffle_query {
    uint32_t node;
    uint32_t reducer;
    const uint64_t *maps; /* a bit for each map output to read */
    size_t map_words;
    struct shuffle_position from;
    size_t byte_limit;
    bool at_least_one; /* return the first frame even if it is larger than the limit */
};

/* One frame of a map output. */
struct shuffle_piece {
    struct block *block;
    uint64_t offset;
    size_t size;
};

static inline uint32_t piece_map(const struct shuffle_piece *piece) {
    return piece->block->spec.id.partition;
}

/* A zeroed answer is empty. It holds its blocks until it is used again or finished. */
struct shuffle_answer {
    ARRAY(struct shuffle_piece) pieces;
    struct shuffle_position next;
};

/* Finds a reducer's next frames. Returns false if the store lacks one of the map outputs. Then
 * `next.map` names it, or is ALL_PARTITIONS if the whole shuffle or its index is gone. */
bool store_query_shuffle(struct store *store, const struct shuffle_query *query,
                         struct shuffle_answer *answer);
void shuffle_answer_fini(struct shuffle_answer *answer);

#endif
