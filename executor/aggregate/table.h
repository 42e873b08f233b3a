/* The hash table behind combines and joins. It numbers keys from 0 in the order they first
 * appear, so callers keep their values in plain arrays, and nothing they emit depends on the
 * table's size. It uses open addressing with linear probing, or a plain array (dense.h) while
 * the keys are integers that lie close together. Integers that arrive in order need no index at
 * all until one is looked for. A table is used by one thread. */
#ifndef EXECUTOR_AGGREGATE_TABLE_H
#define EXECUTOR_AGGREGATE_TABLE_H

#include "executor/aggregate/dense.h"
#include "executor/shuffle/keys.h"
#include "runtime/data/builder.h"

struct key_table {
    struct key_encoder encoder;
    struct builder keys; /* by id */
    struct slot *slots;
    size_t capacity;
    size_t usual_count; /* of keys before it was last cleared */
    unsigned shift;
    size_t working_memory;
    bool hashes_collide;      /* two different long keys have had the same hash */
    struct dense_index dense; /* used instead of the slots, if it has ids */
};

/* `working_memory` is the operator's. The table may spend part of it on speed. */
void key_table_init(struct key_table *table, struct schema key, size_t working_memory);
void key_table_fini(struct key_table *table);
/* Forgets the keys. Its next index starts with room for as many. */
void key_table_clear(struct key_table *table);

static inline uint32_t key_table_count(const struct key_table *table) {
    return table->keys.out.count;
}

/* Gives each record's id, adding keys as needed. Lists in `fresh` the rows that brought a new key,
 * in id order, and returns how many. */
uint32_t key_table_insert(struct key_table *table, const rdd_batch *batch, uint32_t *ids,
                          uint32_t *fresh);
/* For a table that has all its keys, and will be searched many times. Afterwards searches are
 * quicker, and change nothing. */
void key_table_settle(struct key_table *table);
/* Gives each record's id, or RDD__SKIP if its key is not in the table. */
void key_table_find(struct key_table *table, const rdd_batch *batch, uint32_t *ids);
/* The key columns by id, valid until the table changes. */
rdd_batch key_table_keys(struct key_table *table);
/* Its memory once it is ready for another batch. This depends only on the keys it has been given,
 * before it was cleared too. */
size_t key_table_bytes(const struct key_table *table);

/* Optional keys need encoding. So while none is absent, a table is quicker if it takes them as
 * required. This gives those types, to free. */
rdd_type *required_types_new(struct schema key);
bool has_absent_key(const rdd_batch *batch, uint32_t key_columns);

#endif
