/* NumPy's .npy files: a Python dictionary as a header, then the array's bytes. Each row is a
 * record: a number, an array of numbers, fixed-size bytes or a struct. Any thread. */
#ifndef STORAGE_FORMATS_NPY_H
#define STORAGE_FORMATS_NPY_H

#include "storage/formats/format.h"

/* Appends the header for `rows` records that write_binary_records wrote, of `row_size` bytes each.
 * False if NumPy has no type for them. */
bool npy_write_header(struct schema schema, uint64_t rows, uint64_t row_size, struct buffer *to,
                      struct error *error);

#endif
