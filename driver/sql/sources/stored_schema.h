/* The hidden file that a table's writer leaves beside its parts. Text does not show whether 007 is
 * a number or what an empty column holds, and nor does a folder's name. With this file, the folder
 * reads back exactly as it was written. It is SQL's list of options, and docs/files.md describes
 * it. Any thread. */
#ifndef DRIVER_SQL_SOURCES_STORED_SCHEMA_H
#define DRIVER_SQL_SOURCES_STORED_SCHEMA_H

#include "driver/sql/sources/options.h"

#define STORED_SCHEMA_NAME ".rdd-schema"

/* `columns` are those in the files, then the keys of the folders. `files` were listed from the
 * folder, and `given` are the writer's options. */
void stored_schema_encode(const struct table_options *options, struct syntax_list given,
                          const rdd_table_column *columns, uint32_t count,
                          const struct file_list *files, struct buffer *to);

/* Replaces `options` with the stored ones, if its path is a folder that has them, the files are
 * still those that were written, and `given` contradicts none of them. */
void stored_schema_apply(struct arena *arena, struct syntax_list given,
                         const struct file_list *files, struct table_options *options);

#endif
