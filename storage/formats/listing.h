/* Turns a path into a pinned set of files, and shares their bytes out among partitions. The driver
 * lists; the set is flat, so it travels in a node's parameters or an environment. Any thread. */
#ifndef STORAGE_FORMATS_LISTING_H
#define STORAGE_FORMATS_LISTING_H

#include "runtime/base/buffer.h"
#include "runtime/base/error.h"

#include <stdint.h>
#include <sys/stat.h>

/* A file as it was when listed. */
struct pinned_file {
    const char *path; /* absolute */
    uint64_t size;
    int64_t modified; /* nanoseconds */
    bool gzip;        /* its name ends in .gz; it cannot be split */
};

static inline int64_t modified_time(const struct stat *status) {
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 +
                     (uint64_t)status->st_mtim.tv_nsec);
}

struct file_set {
    uint64_t count;
    uint64_t bytes;  /* with a guess for what compressed files hold */
    uint64_t weight; /* the same, plus a cost for opening each file */
    uint64_t gzip_count;
};

/* Appends a struct file_set and its files to `to`, whose size is a multiple of 8. `path` is a file,
 * a folder, a glob or a comma list. An empty folder gives no files. */
bool file_set_list(const char *path, struct buffer *to, struct error *error);
/* The same, where relative paths start at the absolute folder `base`, if that is not NULL. */
bool file_set_list_from(const char *base, const char *path, struct buffer *to, struct error *error);
struct pinned_file file_set_get(const struct file_set *set, uint64_t index);

/* `path` made absolute, without trailing slashes, for free(). NULL if it cannot be. */
char *absolute_path(const char *path, struct error *error);

struct split_request {
    uint32_t partitions; /* 0 for the default */
    uint32_t threads;    /* these two from struct capacity */
    uint64_t memory;
    bool whole_files;
};

/* At least 1. Fewer than asked for only if no file can be split. */
uint32_t file_set_partitions(const struct file_set *set, struct split_request request);

/* The bytes [start, end) of a file as stored. A file that is not split comes whole, even if empty.
 */
struct file_range {
    struct pinned_file file;
    uint64_t start;
    uint64_t end;
};

/* Steps through one partition's ranges. Any partition count covers every byte once, in order. */
struct file_walk {
    const struct file_set *set;
    uint64_t next;
    uint64_t low, high; /* its share of the set's weight */
    bool whole_files;
};

struct file_walk file_walk(const struct file_set *set, uint32_t partition, uint32_t partitions,
                           bool whole_files);
bool file_walk_next(struct file_walk *walk, struct file_range *range);

#endif
