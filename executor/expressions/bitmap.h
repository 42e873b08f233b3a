/* A set of integers as one flat constant, for the operation "in bitmap". Integers that lie close
 * together each have their own bit. Others are hashed, and then the test also passes a few that are
 * not in the set. So it serves only to thin out the rows that a join will match exactly. */
#ifndef EXECUTOR_EXPRESSIONS_BITMAP_H
#define EXECUTOR_EXPRESSIONS_BITMAP_H

#include "executor/expressions/operation.h"

struct integer_range {
    int64_t low, high;
};

/* The constant starts with this, at any alignment. The bits follow. */
struct bitmap_head {
    uint64_t base, multiplier, shift; /* the bit of x is (x - base) * multiplier >> shift */
    uint64_t bits; /* any x beyond them gets the bit after them, which is clear */
    double share; /* of the rows in the set's range that it is estimated to pass, for the planner */
};

/* A column here holds integers of 4 or 8 bytes. Its NULLs are left out. */

/* `low` exceeds `high` if there is no value. */
struct integer_range integer_range_of(const rdd_column *column, uint32_t count);
/* Fills an empty buffer, with about `most_bytes` at most. Returns the number of bits that are set.
 */
uint64_t bitmap_encode(const rdd_column *column, uint32_t count, struct integer_range range,
                       size_t most_bytes, struct buffer *bitmap);
bool in_bitmap(struct call *call);

#endif
