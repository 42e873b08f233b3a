/* Folders named key=value, as Hive and Spark write them: each gives a column's value for all the
 * rows below it. Special bytes in the names are escaped as %XX. Any thread. */
#ifndef STORAGE_FORMATS_FOLDER_KEYS_H
#define STORAGE_FORMATS_FOLDER_KEYS_H

#include "runtime/data/value.h"
#include "storage/formats/file_set.h"

static inline bool is_key_folder(const char *name) { return name[0] != '=' && strchr(name, '='); }

struct folder_key {
    const char *name;
    rdd_bytes value; /* it has no data for NULL */
};

/* The keys of the folders between a file's root and its name, outermost first, in `arena`. */
uint32_t folder_keys_of(const struct pinned_file *file, struct arena *arena,
                        struct folder_key **keys);
/* A file's value for a column. False if it has no such key, or the value is not of that type. */
bool folder_value(const struct pinned_file *file, rdd_table_column column, struct arena *arena,
                  rdd_value *value);

/* Appends "name=value/". */
void folder_key_append(struct buffer *to, const char *name, rdd_value value);

#endif
