/* Files of any table format as one relation. Opening a table lists and pins its files and finds its
 * columns, which may run jobs; sizing and scanning it run none. Any thread. */
#ifndef DRIVER_SQL_SOURCES_FILE_TABLE_H
#define DRIVER_SQL_SOURCES_FILE_TABLE_H

#include "driver/sql/binder/analysis.h"
#include "storage/formats/bounds.h"

/* Where a table's files are, and how to read or write them. */
struct file_clause {
    const char *format;         /* "csv" */
    struct span span;           /* of the format's name, for messages */
    const char *path;           /* NULL if it is among the options */
    struct syntax_list options; /* of SYNTAX_OPTION */
    struct syntax_list columns; /* declared for reading, or to partition by for writing */
    bool overwrites;
};

/* A relation whose plan is PLAN_FILES. The analysis's workspace holds it. NULL after an error. */
const struct relation *file_table_open(struct analysis *analysis, rdd_context *context,
                                       const struct file_clause *clause);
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

/* ---- table_write.c ---- */

struct catalog;
/* Runs the relation's plan and saves its rows, so the caller must not hold the catalog's lock. A
 * failure goes to the text's error. */
bool file_table_write(const struct sql_text *text, struct catalog *catalog,
                      const struct relation *relation, const struct file_clause *clause);

#endif
