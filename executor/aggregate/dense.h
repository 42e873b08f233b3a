/* An index for integer keys that lie close together: an array of ids, addressed by the key minus
 * a base. An entry takes a quarter of the memory of a hash slot, and needs no hashing. Only
 * table.c uses it. */
#ifndef EXECUTOR_AGGREGATE_DENSE_H
#define EXECUTOR_AGGREGATE_DENSE_H

#include "runtime/data/builder.h"

struct dense_index {
    uint32_t *ids; /* RDD__SKIP for a key not yet seen, and for one more after the span */
    uint64_t base;
    uint64_t span;
};

/* Sizes an index for both columns' keys, with room to grow. False if it would pass `most_bytes`. */
bool dense_plan(struct dense_index *index, const rdd_column *known, uint32_t known_count,
                const rdd_column *keys, uint32_t count, size_t most_bytes);
void dense_build(struct dense_index *index, const rdd_column *known, uint32_t known_count);
void dense_fini(struct dense_index *index);

/* Gives each key's position in the index. False if any has none. */
bool dense_locate(const struct dense_index *index, const rdd_column *keys, uint32_t count,
                  uint32_t *positions);
/* As key_table_insert, with `ids` holding positions at first. New ids start at `next_id`. */
uint32_t dense_insert(struct dense_index *index, uint32_t count, uint32_t next_id, uint32_t *ids,
                      uint32_t *fresh);
void dense_find(const struct dense_index *index, const rdd_column *keys, uint32_t count,
                uint32_t *ids);

#endif
