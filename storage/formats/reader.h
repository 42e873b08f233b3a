/* Reads a pinned file from an offset onward, inflating gzip, and notices if the file has changed.
 * A reader belongs to one thread, of an executor or of the driver. */
#ifndef STORAGE_FORMATS_READER_H
#define STORAGE_FORMATS_READER_H

#include "storage/formats/listing.h"

#include <stddef.h>

enum file_content {
    FILE_BINARY,
    FILE_TEXT /* UTF-16 and compression other than gzip are refused by name; a BOM is left in */
};

struct file_reader {
    struct pinned_file file;
    enum file_content content;
    int descriptor;
    uint64_t offset; /* of the next stored byte. Assign to it to seek, unless the file is gzip */
    struct inflater *inflater;
    bool started;
    bool bad_input; /* after a failure: a retry cannot help, so the outcome is TASK_REFUSED */
};

/* `offset` is 0 for gzip. Call file_close whatever the result. */
bool file_open(struct file_reader *reader, const struct pinned_file *file, uint64_t offset,
               enum file_content content, struct error *error);
/* Reads `size` bytes, or fewer only at the end of the file. */
bool file_read(struct file_reader *reader, void *to, size_t size, size_t *got, struct error *error);
void file_close(struct file_reader *reader);

/* The length of the UTF-8 byte order mark that `data` starts with: 3 or 0. */
static inline size_t bom_size(const char *data, size_t size) {
    return size >= 3 && data[0] == '\xef' && data[1] == '\xbb' && data[2] == '\xbf' ? 3 : 0;
}

#endif
