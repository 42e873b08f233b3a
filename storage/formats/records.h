/* The formats whose records are cut straight out of the file: lines, delimited text, groups of
 * lines, fixed-size binary records and whole files. A record belongs to the range in which it
 * starts. */
#ifndef STORAGE_FORMATS_RECORDS_H
#define STORAGE_FORMATS_RECORDS_H

#include "storage/formats/format.h"

/* FORMAT_LINES has its delimiter, if any, as its settings. This is for the others. */
struct record_settings {
    uint64_t unit;   /* a group's lines, or a binary record's bytes */
    uint64_t header; /* the bytes before a file's first binary record */
};

/* Pushes the range's binary records. Booleans in them are checked, and struct padding is cleared.
 */
bool read_binary_records(struct file_scan *scan, struct record_settings settings,
                         struct sink *sink);
bool check_booleans(struct file_scan *scan, const rdd_batch *batch);
/* Appends each record's columns side by side. It keeps a record's size, plus one, in
 * `output->summary`, and fails if records differ in size or lack a value. */
bool write_binary_records(struct file_output *output, const rdd_batch *batch);

#endif
