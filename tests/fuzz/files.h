/* What the fuzzers of file formats share. */
#ifndef FUZZ_FILES_H
#define FUZZ_FILES_H

#include "runtime/plan/parameters.h"
#include "runtime/text/render.h"
#include "storage/formats/format.h"

#include <sys/mman.h>
#include <unistd.h>

static inline void require(bool holds) {
    if (!holds) abort();
}

/* Each call replaces the file of the one before. */
static inline struct pinned_file file_with(rdd_bytes bytes) {
    static int descriptor = -1;
    static char path[64];
    if (descriptor < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor = memfd_create("input", 0));
    struct stat status;
    require(ftruncate(descriptor, 0) == 0 &&
            pwrite(descriptor, bytes.size ? bytes.data : "", bytes.size, 0) ==
                (ssize_t)bytes.size &&
            fstat(descriptor, &status) == 0);
    return (struct pinned_file){path, bytes.size, modified_time(&status), bytes.size,
                                .splittable = true};
}

struct printer {
    struct sink sink;
    struct schema schema;
    struct buffer *to;
};

static inline bool print_batch(struct sink *sink, const rdd_batch *batch) {
    const struct printer *printer = (struct printer *)sink;
    render_lines(batch, printer->schema, printer->to);
    return true;
}

/* Appends the records of the scan's range as lines. A failure must come with a message. */
static inline bool read_as_text(const struct file_format *format, struct pinned_file file,
                                struct file_scan scan, struct buffer *to) {
    struct error error = {0};
    struct printer printer = {{.push = print_batch}, scan.schema, to};
    bool ok = file_open(&scan.reader, &file, &error) && format->read(&scan, &printer.sink);
    file_close(&scan.reader);
    require(ok || error_is_set(&error));
    return ok;
}

#endif
