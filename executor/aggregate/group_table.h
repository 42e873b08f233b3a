/* The key table that a combine uses, with shortcuts for keys that need no encoding. SQL's keys are
 * all optional, and often several columns with few values each, so encoding them would cost more
 * than the look-up.
 *
 * The table starts in the cheapest form. When a batch does not suit it, the keys move to a later
 * form, with the same ids. The form depends on the keys' values alone, not on how a batch holds
 * them, so a rerun uses the same memory and spills at the same records. */
#ifndef EXECUTOR_AGGREGATE_GROUP_TABLE_H
#define EXECUTOR_AGGREGATE_GROUP_TABLE_H

#include "executor/aggregate/table.h"

enum key_form {
    /* Each column has a table that numbers its values from 1, with 0 for an absent one. A key is
     * those numbers side by side in one u64, which is often small enough for a dense index. */
    KEYS_NUMBERED,
    KEYS_PRESENT, /* none is absent */
    KEYS_GENERAL
};

struct numbered_column {
    struct key_table values;
    uint32_t bits;                     /* that its numbers take in a key */
    uint32_t numbers_of_bytes[1 << 8]; /* of the values of one byte; 0 if not yet known */
};

struct group_table {
    struct key_table table; /* of the keys in their current form */
    struct schema key;
    enum key_form form;
    rdd_type *required; /* the key's types, with none optional */
    /* For KEYS_NUMBERED. */
    struct numbered_column *numbered;
    struct builder keys; /* by id */
};

/* Each does what the key_table function of the same name does. */
void group_table_init(struct group_table *groups, struct schema key, size_t working_memory);
void group_table_fini(struct group_table *groups);
void group_table_clear(struct group_table *groups);
uint32_t group_table_insert(struct group_table *groups, const rdd_batch *batch, uint32_t *ids,
                            uint32_t *fresh);
rdd_batch group_table_keys(struct group_table *groups);
size_t group_table_bytes(const struct group_table *groups);

#endif
