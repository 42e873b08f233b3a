/* Files of any table format as one relation. Opening a table lists and pins its files and finds its
 * columns, which may run jobs; sizing and scanning it run none. Any thread. */
#ifndef DRIVER_SQL_SOURCES_FILE_TABLE_H
#define DRIVER_SQL_SOURCES_FILE_TABLE_H

#include "driver/sql/binder/analysis.h"
#include "storage/formats/bounds.h"

/* Lists the files again. The columns stay as they were. */
bool file_table_refresh(struct file_table *table, struct error *error);

/* For EXPLAIN: "csv /data/sales". */
const char *file_table_name(const struct file_table *table);

struct file_table_size {
    uint64_t rows;  /* exact for text formats, and otherwise an estimate */
    uint64_t bytes; /* an estimate, of all the columns in memory */
};
struct file_table_size file_table_size(struct file_table *table);

/* A new RDD of the listed columns, in that order; with none, it has one VOID column. It has every
 * row that meets all the bounds, and perhaps others. */
rdd *file_table_scan(struct file_table *table, const uint32_t *columns, uint32_t column_count,
                     const struct column_bounds *bounds, uint32_t bounds_count);

#endif
