/* Reading CSV files in parallel. Only a reader that comes from the start of a file knows whether a
 * line end is inside quotes, so the files are surveyed first: each piece guesses where its first
 * row starts and reports where it stopped, and the driver has it read again if it did not start
 * where the piece before it stopped. The survey also counts lines and finds the types. Task
 * threads. */
#ifndef EXECUTOR_OPERATORS_CSV_STEPS_H
#define EXECUTOR_OPERATORS_CSV_STEPS_H

#include "executor/expressions/steps.h"
#include "storage/formats/csv.h"

#define CSV_READ_SIZE (256 * KIB)
#define UNKNOWN_START UINT64_MAX

/* The rows that start in one file_range. */
struct csv_piece {
    uint64_t start;
    uint64_t first_line; /* from 1 */
    uint32_t partition;
    uint32_t surveyed; /* the survey skips it */
};

/* A column to read. */
struct csv_column {
    uint32_t field;
    rdd_sql_type type; /* RDD_VOID gives NULLs, for counting rows */
};

/* The steps' environment. Its pieces, its columns and a struct file_set follow. */
struct csv_job {
    struct csv_format format;
    uint64_t header_digest;
    uint64_t piece_count;
    uint32_t field_count;
    uint32_t column_count;
    uint32_t partitions;
    uint32_t infers;
};

/* The first value that made a STRING of a column whose earlier rows suited another type. */
struct csv_stray {
    uint64_t line; /* how many of the piece come before it */
    uint32_t field;
    uint32_t size; /* 0 if there is none */
    char text[40];
};

/* What the survey found in a piece. A byte for each field follows, then any problem as a C string.
 */
struct csv_report {
    uint64_t piece;
    uint64_t start, end;
    uint64_t lines; /* with a problem, those before it */
    struct csv_stray stray;
};

/* A field's byte has the bit of each type that all its values fit; RDD_VOID's if it has none. */
#define TYPE_BIT(type) (1U << (type))
enum { EVERY_TYPE = 0xff };

/* Appends a report. False if the file cannot be read; then `reader` says why. */
bool csv_survey(const struct csv_job *job, const struct file_range *range, uint64_t start,
                size_t read_size, struct csv_reader *reader, struct buffer *report);

/* Streams with no source. One emits a report as bytes for each piece, the other the rows. */
extern const rdd_fn csv_survey_step, csv_read_step;

/* Emits each row as a line. Its environment is a csv_job with columns, and nothing else. */
extern const rdd_fn csv_format_step;

#endif
