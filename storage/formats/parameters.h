/* What the driver tells the file operators in node->parameters. OP_PIPE has its command alone. */
#ifndef STORAGE_FORMATS_PARAMETERS_H
#define STORAGE_FORMATS_PARAMETERS_H

#include "runtime/plan/parameters.h"
#include "storage/formats/listing.h"

/* Bytes elsewhere in the same parameters, aligned to 8, with a terminator after them. */
struct placed {
    uint64_t offset;
    uint64_t size;
};

static inline struct placed place(struct buffer *parameters, const void *data, size_t size) {
    static const char zeros[8];
    struct placed placed = {parameters->size, size};
    buffer_append(parameters, data, size);
    buffer_append(parameters, zeros, 8 - size % 8);
    return placed;
}

static inline struct placed place_text(struct buffer *parameters, const char *text) {
    return place(parameters, text, strlen(text));
}

static inline rdd_bytes placed_bytes(const void *parameters, struct placed placed) {
    return (rdd_bytes){(const char *)parameters + placed.offset, placed.size};
}

static inline const void *placed_data(const void *parameters, struct placed placed) {
    return placed_bytes(parameters, placed).data;
}

enum file_format {
    FILES_LINES,
    FILES_DELIMITED,
    FILES_LINE_GROUPS,
    FILES_FIXED,
    FILES_WHOLE,
    FILES_LINE_COUNTS /* a struct line_count per partition, to place FILES_LINE_GROUPS */
};

/* OP_FILES */
struct files_parameters {
    enum file_format format;
    uint32_t unit; /* a group's lines, or a fixed record's bytes */
    struct placed delimiter;
    struct placed path; /* as the user gave it, in the folder `base` */
    struct placed base;
    struct placed files; /* a struct file_set */
    /* For groups, a uint64_t per partition: the lines of its first file that start before it. */
    struct placed lines_before;
};

/* The lines that start in a partition's last range, if the file goes on after it. */
struct line_count {
    uint64_t lines;
    uint64_t starts_file;
};

enum save_format { SAVE_TEXT, SAVE_GZIP, SAVE_DATASET };

/* OP_SAVE */
struct save_parameters {
    uint64_t format;
    struct placed folder;   /* the user's, for messages */
    struct placed attempts; /* where each attempt writes a file, named by ATTEMPT_PATH */
    struct placed header;
};

#define ATTEMPT_PATH "%s/%llu"

/* The one record of each OP_SAVE partition. */
struct saved_part {
    uint64_t attempt;
    uint64_t size;
    uint64_t digest; /* of a dataset's frames */
};

/* OP_LOAD */
struct load_parameters {
    struct placed folder;
    struct placed parts; /* a struct loaded_part per partition */
};

struct loaded_part {
    uint64_t size;
    int64_t modified;
    uint64_t digest;
};

#define PART_PATH "%s/part-%05u%s"
#define DATASET_SUFFIX ".rdd"

#endif
