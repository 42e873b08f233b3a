/* Turns a path into pinned files. The driver's threads call it. */
#ifndef STORAGE_FORMATS_LISTING_H
#define STORAGE_FORMATS_LISTING_H

#include "storage/formats/file_set.h"

/* Adds the files of `path`: a file, a folder, a glob or a comma list. Relative paths start at the
 * absolute folder `base`. An empty folder gives no files. A BGZF file is marked as splittable, and
 * the caller must either mark its blocks or clear that. */
bool list_files(const char *base, const char *path, enum file_content content,
                struct file_list *list, struct error *error);
/* Adds one file as it is stored, by its absolute path. */
bool list_one_file(const char *path, struct file_list *list, struct error *error);
/* Reads a file that describes others, of up to 1 GiB, into `arena`. A terminator follows it. */
bool read_small_file(const char *path, struct arena *arena, rdd_bytes *bytes, struct error *error);

/* `path` made absolute, without trailing slashes, for free(). NULL if it cannot be. */
char *absolute_path(const char *path, struct error *error);

/* As in Spark, such names hold markers, checksums and unfinished work, and are not data. */
static inline bool is_hidden_name(const char *name) { return name[0] == '_' || name[0] == '.'; }

#endif
