/* Writes a new file from start to end, compressing it if asked. A writer belongs to one thread. */
#ifndef STORAGE_FORMATS_WRITER_H
#define STORAGE_FORMATS_WRITER_H

#include "storage/formats/compression.h"

struct file_writer {
    int descriptor;
    uint64_t size; /* as stored */
    struct transcoder *compressor;
    struct buffer compressed;
};

/* All of these return false with errno set. Call file_finish whatever file_create returns. */
bool file_create(struct file_writer *writer, const char *path, enum compression compression);
bool file_write(struct file_writer *writer, rdd_bytes bytes);

enum file_ending {
    FILE_ABANDONED, /* it only frees the writer, keeps errno, and returns false */
    FILE_COMPLETE,
    FILE_SYNCED /* complete, and on the disk */
};
bool file_finish(struct file_writer *writer, enum file_ending ending);

/* Waits until a folder's list of names is on the disk. */
bool folder_sync(const char *path);

#endif
