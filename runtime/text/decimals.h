/* The fast paths of rdd_parse_f64s, on processors with AVX2 or AVX-512. Any thread. */
#ifndef RUNTIME_TEXT_DECIMALS_H
#define RUNTIME_TEXT_DECIMALS_H

#include "runtime/base/cpu.h"

#include <rdd/records.h>

/* Takes short, plain decimals off the front of `line`, several at a time. Returns how many, which
 * may be fewer than there are, or none. `level` is at most cpu_level(). */
size_t parse_decimals(enum cpu_level level, rdd_bytes *line, double *values, size_t capacity);

#endif
