/* The table formats, and their options under Spark's names. Any thread. */
#ifndef DRIVER_SQL_SOURCES_OPTIONS_H
#define DRIVER_SQL_SOURCES_OPTIONS_H

#include "driver/sql/sources/file_table.h"
#include "storage/formats/text_table.h"

enum option {
    OPTION_PATH,
    OPTION_SCHEMA,
    OPTION_PARTITIONS,
    OPTION_MODE,
    OPTION_COMPRESSION,
    OPTION_PARTITION_BY,
    OPTION_SINGLE_FILE,
    OPTION_INFER_SCHEMA,
    OPTION_DATE_FORMAT,
    OPTION_TIMESTAMP_FORMAT,
    OPTION_ENCODING,
    OPTION_HEADER,
    OPTION_SEP,
    OPTION_QUOTE,
    OPTION_ESCAPE,
    OPTION_NULL_VALUE,
    OPTION_COMMENT,
    OPTION_DECIMAL,
    OPTION_MULTI_LINE,
    OPTION_SKIP_ROWS,
    OPTION_TRIM_START,
    OPTION_TRIM_END,
    OPTION_COUNT
};

struct table_options {
    enum format_id format;
    uint32_t given; /* a bit for each option */
    const char *path;
    struct syntax_list columns; /* as in a file_clause */
    struct text_settings text;

    /* For reading. */
    uint32_t partitions;
    char decimal;
    bool is_exact; /* they were stored with the files, so nothing is to be guessed */

    /* For writing. */
    enum compression compression;
    uint32_t codec;
    bool multi_line; /* a quoted field may always span lines, but this removes any doubt */
    bool overwrites, one_file;
};

static inline bool is_given(const struct table_options *options, enum option option) {
    return options->given >> option & 1;
}

enum direction { READING, WRITING };

/* What it gives is borrowed from the clause, or lies in the text's arena. */
bool table_options_parse(const struct sql_text *text, const struct file_clause *clause,
                         enum direction direction, struct table_options *options);
/* OPTION_COUNT if there is none of that name. */
enum option option_named(const char *name);

/* False if no table format has that name. */
bool table_format_named(const char *name, enum format_id *format);

#endif
