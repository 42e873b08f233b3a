/* Reading and writing files. Part of <rdd.h>; include that instead.
 *
 * A path is a file, a folder, a glob or a comma list of them, which every executor must see. */
#ifndef RDD_FILES_H
#define RDD_FILES_H

#include "storage.h"

RDD__BEGIN

typedef struct rdd_context rdd_context;

/* Lines as bytes, without their ends. `partitions` may be 0 for the default. */
RDD_API rdd *rdd_text_file(rdd_context *context, const char *path, uint32_t partitions);
/* Records as bytes, split at `delimiter`. */
RDD_API rdd *rdd_delimited_file(rdd_context *context, const char *path, const char *delimiter,
                                uint32_t partitions);
/* Each run of `lines` lines as one record of bytes, joined by LF. */
RDD_API rdd *rdd_multiline_file(rdd_context *context, const char *path, uint32_t lines,
                                uint32_t partitions);
/* Records of `size` bytes each. `type` is RDD_TYPE(bytes), or a number, struct or array type. */
RDD_API rdd *rdd_binary_records(rdd_context *context, const char *path, const rdd_type *type,
                                size_t size, uint32_t partitions);
/* The same, where each file starts with `header_size` bytes to pass over. */
RDD_API rdd *rdd_binary_records_after(rdd_context *context, const char *path, uint64_t header_size,
                                      const rdd_type *type, size_t size, uint32_t partitions);
/* The rows of NumPy arrays. `type` is the array's number type for one dimension, an array of that
 * for more, or a struct for a structured array. */
RDD_API rdd *rdd_npy_file(rdd_context *context, const char *path, const rdd_type *type,
                          uint32_t partitions);
/* (path, contents) for each file. */
RDD_API rdd *rdd_whole_files(rdd_context *context, const char *path, uint32_t partitions);
/* Lists a file source's path again, and drops everything computed from the old files. */
RDD_API bool rdd_refresh(rdd *source);

/* Writes a line per record, columns separated by tabs, to part-NNNNN files in a new folder. */
RDD_API bool rdd_save_text(rdd *source, const char *folder);
RDD_API bool rdd_save_text_gzip(rdd *source, const char *folder);

enum {
    /* One format: */
    RDD_SAVE_TEXT = 0,   /* as rdd_save_text */
    RDD_SAVE_BINARY = 1, /* each record's columns side by side; all records have one size */
    RDD_SAVE_NPY = 2,    /* a NumPy array with a row for each record; always one file */
    /* At most one compression. One file is also compressed if its name ends in .gz or .zst. */
    RDD_SAVE_GZIP = 4,
    RDD_SAVE_ZSTD = 8,
    RDD_SAVE_ONE_FILE = 16, /* `path` names a file, which the executors write side by side */
    RDD_SAVE_OVERWRITE = 32 /* replaces an earlier result, once the new one is whole */
};
/* `flags` are those above, joined by `|`. */
RDD_API bool rdd_save_as(rdd *source, const char *path, unsigned flags);

/* Writes a checksummed binary dataset, which rdd_load reads in any later program. */
RDD_API bool rdd_save(rdd *source, const char *folder);
/* `types` are the columns the program expects, and must be the ones saved. */
RDD_API rdd *rdd_load(rdd_context *context, const char *folder, const rdd_type *const *types,
                      uint32_t column_count);
/* Saves `source` now under `folder`, and makes that its whole lineage. Returns `source`. The files
 * go when it is released and no RDD needs it; rdd_stop leaves them. */
RDD_API rdd *rdd_checkpoint(rdd *source, const char *folder);

/* Sends each record, as a line of text, to one run of a shell command per partition. The lines it
 * prints are the result. */
RDD_API rdd *rdd_pipe(rdd *source, const char *command);

RDD__END

#endif
