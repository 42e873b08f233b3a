/* Files pinned as they were when listed, and how their bytes are shared out among partitions. The
 * driver works on a `file_list`, and packs it into a flat `file_set` for a node. Any thread. */
#ifndef STORAGE_FORMATS_FILE_SET_H
#define STORAGE_FORMATS_FILE_SET_H

#include "runtime/base/arena.h"
#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "storage/formats/compression.h"

#include <sys/stat.h>

/* How a format's files are known to be compressed as a whole. */
enum file_content {
    CONTENT_TEXT,   /* by their first bytes */
    CONTENT_BINARY, /* by their names, since the data may start with any bytes */
    CONTENT_RAW     /* they never are */
};

/* A place in a file where reading can start, as a survey found it. */
struct file_mark {
    uint64_t offset;
    uint64_t count; /* of the lines before it; for a BGZF block, of the inflated bytes before it */
};

/* In ascending order. */
struct file_marks {
    const struct file_mark *items;
    uint64_t count;
};

struct pinned_file {
    const char *path; /* absolute */
    uint64_t size;    /* as stored */
    int64_t modified; /* in nanoseconds */
    uint64_t length;  /* of the contents; a guess for a compressed file that cannot be split */
    uint32_t root;    /* how much of the path the user spelled out; key=value folders may follow */
    enum compression compression;
    bool splittable;
    struct file_marks blocks;  /* some of a BGZF file's, by stored offset */
    struct file_marks records; /* some records' starts in the contents, if the format surveys */
};

static inline int64_t modified_time(const struct stat *status) {
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 +
                     (uint64_t)status->st_mtim.tv_nsec);
}

/* A zeroed one is empty. */
struct file_list {
    ARRAY(struct pinned_file) files;
    struct arena arena; /* for their paths and marks */
};

void file_list_fini(struct file_list *list);

/* The files follow this head in memory. */
struct file_set {
    uint64_t count;
    uint64_t splittable_count;
    uint64_t compressed_count;
    uint64_t length; /* the sum of the files' */
    uint64_t weight; /* the same, plus a cost for opening each file */
};

/* Replaces what `to` holds. Equal files give equal bytes. */
const struct file_set *file_set_pack(const struct pinned_file *files, size_t count,
                                     struct buffer *to);
struct pinned_file file_set_get(const struct file_set *set, uint64_t index);

struct split_request {
    uint32_t partitions; /* 0 for the default */
    uint32_t threads;    /* of the whole job */
    uint64_t memory;     /* of the smallest executor */
};

/* At least 1. It is fewer than asked for only if no file can be split. */
uint32_t file_set_partitions(const struct file_set *set, struct split_request request);

#define END_OF_FILE UINT64_MAX

/* The bytes [start, end) of one file's contents. A file that is empty or cannot be split comes as
 * one range, from 0 to END_OF_FILE. */
struct file_range {
    uint64_t file; /* its index in the set */
    uint64_t start;
    uint64_t end;
};

/* Steps through one partition's ranges. The files are laid end to end and cut into equal shares, so
 * any number of partitions covers every byte once, in order. */
struct file_walk {
    const struct file_set *set;
    uint64_t next;
    uint64_t low, high; /* its share of the set's weight */
};

struct file_walk file_walk(const struct file_set *set, uint32_t partition, uint32_t partitions);
bool file_walk_next(struct file_walk *walk, struct file_range *range);

#endif
