/* Narrow integers, in which a cached batch keeps a column of integers that lie close together: a
 * base, and each value's excess over it in one, two or four bytes. Scans are bound by the speed of
 * memory, so widening them again costs less than reading them wide. Any thread. */
#ifndef RUNTIME_DATA_NARROW_H
#define RUNTIME_DATA_NARROW_H

#include "runtime/data/batch.h"

/* The base, padded, comes before the excesses. */
enum { NARROW_BASE_BYTES = 16 };

/* For signed values of four or eight bytes. Returns the bytes of an excess, or 0 if none would be
 * narrower than the values, and then writes nothing. The result depends on the values alone. */
uint32_t narrow_pack(const rdd_column *column, uint32_t count, char *to);
/* Writes the values of `width` bytes. False if the widths are not ones that narrow_pack uses. */
bool narrow_unpack(const char *packed, uint32_t excess_bytes, uint32_t count, uint32_t width,
                   char *to);

#endif
