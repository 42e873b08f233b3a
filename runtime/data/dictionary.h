/* Dictionaries, in which a cached batch keeps a column of strings that has few different values.
 *
 * Each different value lies once in a slot, whose last byte is its size, and each row has one byte,
 * its code, which numbers a slot. When the batch is read, its `starts` and `ends` point into the
 * slots, so any code can read the column as usual. Its `width` is then the size of a slot, where
 * other columns with `starts` have 0. Code that looks for this can work once for each different
 * value, and not for each row. Any thread. */
#ifndef RUNTIME_DATA_DICTIONARY_H
#define RUNTIME_DATA_DICTIONARY_H

#include "runtime/data/batch.h"

enum { DICTIONARY_CODES = 256, NULL_CODE = DICTIONARY_CODES };

static inline bool column_has_dictionary(const rdd_column *column) {
    return column->starts && column->width;
}

/* Writes the codes, padded to 16 bytes, and then the slots. Returns their size and sets *slot_size,
 * or returns 0 if they would pass `room`. The result depends on the values alone. */
size_t dictionary_pack(const rdd_column *column, uint32_t count, char *to, size_t room,
                       uint32_t *slot_size);
/* Points `column`, which has its width, into what dictionary_pack wrote. `bounds` has room for two
 * numbers a row. False if the sizes do not add up. */
bool dictionary_unpack(rdd_bytes packed, uint32_t count, uint32_t *bounds, rdd_column *column);

/* The different values in some rows of a column. NULL is one of them. */
struct distinct_values {
    uint32_t count;
    uint32_t first_rows[NULL_CODE + 1]; /* ascending */
    uint32_t row_count;
    uint16_t codes[BATCH_ROWS];
};

/* False unless they are quick to find, because the column has a dictionary or its values are single
 * bytes, and there are enough rows to gain by it. */
bool distinct_values_find(struct distinct_values *distinct, const rdd_column *column,
                          uint32_t count);
/* Takes a result for each different value, and gives each row that of its own. */
void distinct_values_spread(const struct distinct_values *distinct, const uint32_t *by_value,
                            uint32_t *by_row);

#endif
