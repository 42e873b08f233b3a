/* Reads the contents of a pinned file, decompressing it if need be, and notices if the file has
 * changed. A reader belongs to one thread, of an executor or of the driver. */
#ifndef STORAGE_FORMATS_READER_H
#define STORAGE_FORMATS_READER_H

#include "storage/formats/file_set.h"

#include <stdatomic.h>

struct file_reader {
    struct pinned_file file;
    int descriptor;
    uint64_t position;            /* of the next byte of the contents */
    const char *encoding;         /* NULL; or set it before reading, to have iconv make UTF-8 */
    struct file_decoder *decoder; /* for contents that differ from the stored bytes */
    const atomic_bool *cancelled; /* NULL; or once it is set, reads fail with no error */
    struct error *error;
    bool may_retry; /* the failure came from the system, and not from what is in the file */
};

/* Call file_close whatever the result. */
bool file_open(struct file_reader *reader, const struct pinned_file *file, struct error *error);
void file_close(struct file_reader *reader);

/* Reads `size` bytes of the contents, or fewer only at their end. */
bool file_read(struct file_reader *reader, void *to, size_t size, size_t *got);
/* Moves to a position in the contents. In a file that cannot be split, this decodes all that comes
 * before it. */
bool file_seek(struct file_reader *reader, uint64_t position);

/* Reads exactly `size` bytes as they are stored, and leaves `position` alone. A read past the
 * pinned size fails as a truncated file. */
bool file_read_stored(struct file_reader *reader, uint64_t offset, void *to, size_t size);

/* Sets the error to "cannot read PATH: " and the reason, and returns false. */
void file_report(struct file_reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define file_refuse(reader, ...) (file_report(reader, __VA_ARGS__), failure())

#endif
