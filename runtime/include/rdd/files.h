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
/* (path, contents) for each file. */
RDD_API rdd *rdd_whole_files(rdd_context *context, const char *path, uint32_t partitions);
/* Lists a file source's path again, and drops everything computed from the old files. */
RDD_API bool rdd_refresh(rdd *source);

/* Writes a line per record, columns separated by tabs, to part-NNNNN files in a new folder. */
RDD_API bool rdd_save_text(rdd *source, const char *folder);
RDD_API bool rdd_save_text_gzip(rdd *source, const char *folder);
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
