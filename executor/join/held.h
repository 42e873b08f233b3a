/* The side that a hash join holds in memory, and the sharing of a broadcast one among the tasks of
 * an executor. */
#ifndef EXECUTOR_JOIN_HELD_H
#define EXECUTOR_JOIN_HELD_H

#include "executor/aggregate/table.h"
#include "executor/task/task.h"

/* It belongs to one thread. */
struct held {
    struct key_table table;
    /* Until a key has an absent value, the table takes its columns as required, which is quicker to
     * look up. These are their types meanwhile, or NULL. */
    rdd_type *required;
    struct schema key;
    struct builder values;
    struct batch_view grouped; /* see held_values */
    struct buffer ids;         /* of each record's key */
    struct buffer starts;      /* of each key's records in `by_key`; unused if no key repeats */
    struct buffer by_key;      /* the records, grouped */
    size_t widest;             /* no record's values have more bytes */
    bool is_borrowed;          /* from a shared table, so it may only be read */
};

/* Borrows the schema's types. */
void held_init(struct held *held, struct schema record, uint32_t key_columns,
               size_t working_memory);
void held_fini(struct held *held);
/* With `one_for_each_key`, it keeps only a record that brings a new key. */
void held_add(struct held *held, const rdd_batch *batch, bool one_for_each_key);
/* Fills `starts`, `by_key`, `widest` and `grouped`, once all the records are there. */
void held_group(struct held *held);
/* After that: the records' values. A column has `nulls` only if some value is absent. */
static inline const rdd_batch *held_values(const struct held *held) { return &held->grouped.batch; }
/* Gives the id of each record's key, or RDD__SKIP. */
void held_find(struct held *held, const rdd_batch *batch, uint32_t *ids);
size_t held_bytes(const struct held *held);

static inline bool held_keys_repeat(const struct held *held) {
    return held->values.out.count > key_table_count(&held->table);
}

/* ---- Shared tables. Any thread ---- */

/* The table of the step's node, whose parent `right` must give the same records to every task. If
 * it has been built, it replaces the empty `held` and sets `is_borrowed`. Otherwise other tasks
 * wait until the caller has built it and called shared_table_offer. */
struct shared_table *shared_table_acquire(const struct step *step, const struct node *right,
                                          struct held *held);
/* With `is_whole`, takes the contents of `held`, which then borrows them. */
void shared_table_offer(struct shared_table *shared, struct held *held, bool is_whole);
/* Idle tables stay for later tasks, up to `budget` bytes in all. */
void shared_table_release(struct shared_table *shared, size_t budget);
/* Forgets the table of one node or, with 0, every table. */
void shared_tables_drop(uint32_t node);

#endif
