/* Prints collected rows: in Spark's box, or as CSV. Any thread. */
#ifndef DRIVER_SQL_BOX_H
#define DRIVER_SQL_BOX_H

#include "driver/sql/catalog.h"

/* The first `count` rows. With a `width`, values are cut to it and stand at the right. */
void print_box(FILE *stream, const struct relation *relation, const rdd_batch *rows, size_t count,
               size_t width);
/* `rows` may be NULL for none. */
void print_csv(FILE *stream, const struct relation *relation, const rdd_batch *rows, bool header);

/* The first column, which is text, a line for each row. */
void print_lines(FILE *stream, const rdd_batch *rows);

#endif
