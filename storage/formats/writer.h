/* Writes a new file from start to end, with gzip if asked. A writer belongs to one thread. */
#ifndef STORAGE_FORMATS_WRITER_H
#define STORAGE_FORMATS_WRITER_H

#include <rdd/records.h>

struct file_writer {
    int descriptor;
    uint64_t size; /* as stored */
    struct deflater *deflater;
};

/* Each returns false with errno set. Call file_finish whatever the others return. */
bool file_create(struct file_writer *writer, const char *path, bool gzip);
bool file_write(struct file_writer *writer, rdd_bytes bytes);
/* Waits until what has been written, without gzip, is on the disk. */
bool file_sync(struct file_writer *writer);
/* If not `complete` it only frees the writer, keeps errno, and returns false. */
bool file_finish(struct file_writer *writer, bool complete);

/* Waits until a folder's list of names is on the disk. False with errno set. */
bool folder_sync(const char *path);

#endif
