/* What the scenarios for reading and for saving share. */
#ifndef JOBS_FILES_H
#define JOBS_FILES_H

#include "runtime/base/alloc.h"
#include "runtime/base/wire.h"
#include "support/check.h"

#include <sys/stat.h>
#include <unistd.h>

static inline void write_file(const char *path, rdd_bytes text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fwrite(text.data, 1, text.size, file) == text.size && fclose(file) == 0);
}

/* Each record of bytes, followed by '|'. It has a terminator, and lasts until the next call. */
static inline rdd_bytes joined(rdd_context *context, rdd *records) {
    static char *text;
    size_t size;
    rdd_batch *rows = rdd_collect(records);
    CHECK_OK(context, rows != NULL);
    free(text);
    FILE *stream = open_memstream(&text, &size);
    for (size_t i = 0; i < rows->count; i++) {
        rdd_bytes record = rdd_cell(rows->columns, i);
        if (record.size) fwrite_unlocked(record.data, 1, record.size, stream);
        putc_unlocked('|', stream);
    }
    fclose(stream);
    rdd_batch_free(rows);
    return (rdd_bytes){text, size};
}

#define CHECK_JOINED(context, records, wanted)                   \
    do {                                                         \
        const char *got = joined(context, records).data;         \
        CHECK_THAT(strcmp(got, wanted) == 0, "got \"%s\"", got); \
    } while (0)

#endif
