/* Saved datasets: a folder of parts, each a run of frames, and a manifest that gives their types
 * and each part's size and digest. The format is stored, and docs/files.md describes it. A reader
 * trusts nothing in it. FORMAT_DATASET's settings are the manifest's parts. Any thread. */
#ifndef STORAGE_FORMATS_DATASET_H
#define STORAGE_FORMATS_DATASET_H

#include "storage/formats/format.h"

#define MANIFEST_NAME "_dataset"

struct manifest_part {
    uint64_t size;
    uint64_t digest;
};

/* It borrows its bytes. */
struct manifest {
    rdd_bytes signature; /* from schema_signature */
    rdd_bytes types;     /* from schema_name, for messages */
    rdd_bytes parts;     /* a struct manifest_part each, not aligned */
};

void manifest_encode(const struct manifest *manifest, struct buffer *to);
/* A decoded one has from 1 to MAX_PARTITIONS parts. */
bool manifest_decode(rdd_bytes bytes, struct manifest *manifest, struct error *error);

#endif
