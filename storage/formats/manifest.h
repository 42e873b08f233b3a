/* The file that makes a folder of frames a saved dataset: its types, and each part's size and
 * digest. The format is stored, and docs/files.md describes it. Any thread. */
#ifndef STORAGE_FORMATS_MANIFEST_H
#define STORAGE_FORMATS_MANIFEST_H

#include "runtime/base/error.h"
#include "runtime/base/wire.h"

#define MANIFEST_NAME "_dataset"

struct manifest_part {
    uint64_t size;
    uint64_t digest;
};

/* Borrows its bytes. */
struct manifest {
    rdd_bytes signature; /* from schema_signature */
    rdd_bytes types;     /* from schema_name, for messages */
    rdd_bytes parts;     /* a struct manifest_part each, not aligned */
};

void manifest_encode(const struct manifest *manifest, struct buffer *to);
/* A decoded one has from 1 to MAX_PARTITIONS parts. */
bool manifest_decode(rdd_bytes bytes, struct manifest *manifest, struct error *error);

#endif
