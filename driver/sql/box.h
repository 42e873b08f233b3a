/* Prints collected rows: as the bordered table of Spark's show(), or as CSV. Any thread. */
#ifndef DRIVER_SQL_BOX_H
#define DRIVER_SQL_BOX_H

#include "driver/sql/catalog.h"

/* Prints the first `count` rows. Unless `width` is 0, values are cut to it and aligned right. */
void print_box(FILE *stream, const struct relation *relation, const rdd_batch *rows, size_t count,
               size_t width);
/* `rows` may be NULL for none. */
void print_csv(FILE *stream, const struct relation *relation, const rdd_batch *rows, bool header);

/* Prints the first column, which must be text, with one line for each row. */
void print_lines(FILE *stream, const rdd_batch *rows);

#endif
