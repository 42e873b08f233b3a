/* The functions behind parquet_format, with the contracts of format.h.
 *
 * A Parquet file is a series of row groups and then a footer that describes them. A row group has a
 * chunk for each column, and a chunk is a series of pages, each encoded and compressed by itself.
 * The first page may be a dictionary, into which later pages hold indexes. */
#ifndef STORAGE_FORMATS_PARQUET_PARQUET_H
#define STORAGE_FORMATS_PARQUET_PARQUET_H

#include "storage/formats/format.h"

bool parquet_describe(struct file_reader *reader, struct arena *arena,
                      struct file_description *description);
bool parquet_read(struct file_scan *scan, struct sink *sink);

#endif
