/* The key table that a combine uses, with shortcuts for keys that need no encoding. SQL's keys are
 * all optional, and often a few short columns, so encoding them would cost more than the look-up.
 *
 * The table starts in the cheapest form that suits its first batch. When a batch does not suit it,
 * the keys move to the next form, with the same ids. The form depends on the keys' values alone,
 * not on how a batch holds them, so a rerun uses the same memory and spills at the same records. */
#ifndef EXECUTOR_AGGREGATE_GROUP_TABLE_H
#define EXECUTOR_AGGREGATE_GROUP_TABLE_H

#include "executor/aggregate/table.h"

enum key_form {
    KEYS_PACKED,  /* none is absent, and all the columns fit side by side in one u64 */
    KEYS_PRESENT, /* none is absent */
    KEYS_GENERAL
};

enum { MAX_PACKED_COLUMNS = sizeof(uint64_t) };

struct group_table {
    struct key_table table; /* of the keys in their current form */
    struct schema key;
    enum key_form form;
    rdd_type *required;                  /* the key's types, with none optional */
    uint32_t widths[MAX_PACKED_COLUMNS]; /* of packed columns */
    rdd_column unpacked[MAX_PACKED_COLUMNS];
    struct buffer memory; /* of one batch's packed keys, or of `unpacked` */
};

/* Each does what the key_table function of the same name does. */
void group_table_init(struct group_table *groups, struct schema key, size_t working_memory);
void group_table_fini(struct group_table *groups);
uint32_t group_table_insert(struct group_table *groups, const rdd_batch *batch, uint32_t *ids,
                            uint32_t *fresh);
rdd_batch group_table_keys(struct group_table *groups);

#endif
