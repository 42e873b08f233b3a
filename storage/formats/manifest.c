#include "storage/formats/manifest.h"

#include "runtime/plan/node.h"

#include <xxhash.h>

enum { MANIFEST_MAGIC = 0x53444452 /* "RDDS" */, MANIFEST_VERSION = 1 };

void manifest_encode(const struct manifest *manifest, struct buffer *to) {
    size_t start = to->size;
    write_u32(to, MANIFEST_MAGIC);
    write_u32(to, MANIFEST_VERSION);
    write_bytes(to, manifest->signature);
    write_bytes(to, manifest->types);
    write_bytes(to, manifest->parts);
    write_u64(to, XXH3_64bits(to->data + start, to->size - start));
}

bool manifest_decode(rdd_bytes bytes, struct manifest *manifest, struct error *error) {
    struct reader from = {.rest = bytes};
    if (read_u32(&from) != MANIFEST_MAGIC) return fail(error, "it was not written by rdd_save");
    uint32_t version = read_u32(&from);
    if (version > MANIFEST_VERSION)
        return fail(error, "it has format version %u, and this librdd reads version %d; upgrade it",
                    version, MANIFEST_VERSION);
    manifest->signature = read_bytes(&from);
    manifest->types = read_bytes(&from);
    manifest->parts = read_bytes(&from);
    uint64_t checksum = XXH3_64bits(bytes.data, bytes.size - from.rest.size);
    size_t parts = manifest->parts.size / sizeof(struct manifest_part);
    if (read_u64(&from) != checksum || from.failed || from.rest.size || version == 0 ||
        parts == 0 || parts > MAX_PARTITIONS ||
        parts * sizeof(struct manifest_part) != manifest->parts.size)
        return fail(error, "it is corrupt; save the dataset again");
    return true;
}
