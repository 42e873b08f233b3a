/* CSV files as a table: their options, their survey, and the RDD that reads them. Any thread that
 * does not hold the catalog's lock. */
#ifndef DRIVER_SQL_CSV_SOURCE_H
#define DRIVER_SQL_CSV_SOURCE_H

#include "driver/api/results.h"
#include "driver/sql/sources/file_table.h"
#include "executor/operators/csv_steps.h"

struct csv_options {
    struct csv_format format; /* a separator of 0 is to be found from the files */
    const char *path;
    struct syntax_list columns; /* given by the user, each with a type */
    bool infers;
    bool gzip;
    uint32_t partitions;
};

/* ---- csv_options.c ---- */

bool csv_options_parse(const struct sql_text *text, struct syntax_list list, bool writing,
                       struct csv_options *options);

/* ---- csv_head.c ---- */

/* Completes `job` from the first rows of the files, and gives its columns, all STRING. NULL after
 * an error, or if there is no row. */
rdd_table_column *csv_read_head(struct arena *arena, const struct file_set *files,
                                struct csv_job *job, struct error *error);

/* ---- csv_source.c ---- */

/* Lists and surveys the files. NULL after an error. */
const struct relation *csv_relation(struct analysis *analysis, rdd_context *context,
                                    const struct csv_options *options);

bool csv_write(rdd *rows, const struct relation *relation, const char *folder,
               const struct csv_options *options, struct error *error);

#endif
