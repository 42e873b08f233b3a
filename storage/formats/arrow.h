/* Converts between batches of SQL columns and Arrow's C structs. Any thread. */
#ifndef STORAGE_FORMATS_ARROW_H
#define STORAGE_FORMATS_ARROW_H

#include "runtime/data/builder.h"

#include <rdd/arrow.h>

/* Both results own copies of all that they point to, and their children may be moved out. */
void arrow_export_schema(const rdd_table_column *columns, uint32_t count, struct ArrowSchema *to);
/* The strings of each column take less than 2 GiB. */
void arrow_export_batch(const rdd_table_column *columns, const rdd_batch *batch,
                        struct ArrowArray *to);

/* The SQL type that holds a field's values. */
bool arrow_field_type(const struct ArrowSchema *field, rdd_sql_type *type, struct error *error);
/* Adds the rows of a struct array, whose fields arrow_field_type has accepted. */
bool arrow_import_batch(const struct ArrowSchema *schema, const struct ArrowArray *array,
                        struct builder *rows, struct error *error);

#endif
