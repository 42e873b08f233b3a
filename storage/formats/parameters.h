/* What the driver tells the file operators in node->parameters. A decoded plan borrows from the
 * encoded bytes, in which every part is aligned to 8. Equal plans give equal bytes. Any thread. */
#ifndef STORAGE_FORMATS_PARAMETERS_H
#define STORAGE_FORMATS_PARAMETERS_H

#include "storage/formats/format.h"

/* ---- OP_FILES ---- */

/* For each partition of a survey: one of these, or else the offset at which a record is known to
 * start, to survey only its first range again. */
#define SURVEY_ALL_RANGES UINT64_MAX
#define SURVEY_NOTHING (UINT64_MAX - 1)

struct scan_plan {
    enum format_id format;
    rdd_bytes settings;
    rdd_bytes files;         /* a struct file_set */
    rdd_bytes table;         /* an encoded table_request; empty for an RDD */
    rdd_bytes survey_starts; /* a uint64_t for each partition; empty to read the records */
    const char *base, *path; /* as list_files takes them, for refreshing */
};

void scan_plan_encode(const struct scan_plan *plan, struct buffer *to);
struct scan_plan scan_plan_decode(rdd_bytes encoded);

static inline const struct file_set *scan_plan_files(const struct scan_plan *plan) {
    return (const void *)plan->files.data;
}

struct table_request {
    const rdd_table_column *columns; /* those in the files, then those from folders' names */
    uint32_t column_count, stored_count;
    const uint32_t *outputs; /* indexes into `columns`; with none, rows have one VOID column */
    uint32_t output_count;
    const struct column_bounds *bounds;
    uint32_t bounds_count;
};

void table_request_encode(const struct table_request *request, struct buffer *to);
struct table_request table_request_decode(rdd_bytes encoded, struct arena *arena);

/* A survey emits one record of bytes for each range: its survey_report, and then its problem and
 * its findings, each by write_aligned. */

/* ---- OP_SAVE ---- */

struct save_plan {
    enum format_id format;
    enum compression compression;
    uint32_t codec;
    uint32_t
        key_count; /* the first columns, by which the input is sorted, name key=value folders */
    bool one_file; /* the parts will be joined */
    rdd_bytes settings;
    rdd_bytes table;      /* an encoded table_request, for its columns; empty for an RDD */
    const char *target;   /* the user's path, for messages */
    const char *attempts; /* the folder in which tasks write their files */
};

void save_plan_encode(const struct save_plan *plan, struct buffer *to);
struct save_plan save_plan_decode(rdd_bytes encoded);

/* OP_SAVE emits one record of bytes for each file: this, and then its key=value folders. */
struct saved_part {
    uint64_t attempt;
    uint32_t partition;
    uint32_t index; /* among its partition's files */
    uint64_t size;
    uint64_t records;
    uint64_t summary; /* the format's */
};

/* Where an attempt writes a part, for free(). */
char *attempt_path(const char *attempts, const struct saved_part *part);

/* ---- Encoding ---- */

/* The size, the bytes, and a terminator with padding up to a multiple of 8. */
void write_aligned(struct buffer *to, rdd_bytes bytes);
rdd_bytes read_aligned(struct reader *from);

#endif
