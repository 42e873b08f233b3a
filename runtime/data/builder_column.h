/* What builder.c and gather.c share: the memory behind a builder's columns. */
#ifndef RUNTIME_DATA_BUILDER_COLUMN_H
#define RUNTIME_DATA_BUILDER_COLUMN_H

#include "runtime/data/builder.h"

struct builder_column {
    struct buffer data;
    struct buffer offsets;
    struct buffer nulls;
    uint8_t *field_mask; /* of a struct that has padding: 0 at each padding byte */
    size_t masked_bytes;
};

/* Makes room for up to `wanted` more records, and at least one, pushing a full batch first. */
bool builder_reserve_rows(struct builder *builder, uint32_t wanted);
/* Makes a variable-length column hold `total` bytes. False, and stopped, if that is too many. */
bool builder_reserve_bytes(struct builder *builder, uint32_t column, size_t total);

#endif
