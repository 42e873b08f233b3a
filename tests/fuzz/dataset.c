/* Any bytes must be safe to load as a manifest or a part, and whatever loads must be safe to read.
 */
#include "storage/formats/dataset.h"
#include "fuzz/files.h"
#include "storage/codec/frame.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

RDD_STRUCT(flagged, (boolean, flag), (i32, number), (char, code, 3));

static void replay(rdd_bytes part, struct schema schema) {
    struct buffer text = {0};
    struct manifest_part listed = {0};
    struct file_scan scan = {
        .range.end = END_OF_FILE, .settings = AS_PARAMETERS(listed), .schema = schema};
    read_as_text(&dataset_format, file_with(part), scan, &text);
    buffer_fini(&text);
}

/* The fuzzer cannot forge checksums, but whoever edits a dataset can. So this builds a column that
 * may be unsound from the bytes, and frames it properly. */
static void replay_forged(rdd_bytes bytes, struct schema schema, uint8_t shape) {
    enum { MOST_ROWS = 8 };
    struct reader from = {.rest = bytes};
    uint32_t rows = shape % MOST_ROWS + 1, offsets[MOST_ROWS + 1] = {0};
    uint8_t sizes[MOST_ROWS], nulls[MOST_ROWS];
    read_into(&from, sizes, rows);
    read_into(&from, nulls, rows);
    for (uint32_t i = 0; i < rows; i++) offsets[i + 1] = offsets[i] + sizes[i];
    struct buffer values = {0}, frame = {0};
    memset(buffer_reset(&values, MOST_ROWS * 256), 0, MOST_ROWS * 256);
    memcpy(values.data, from.rest.data, MIN(from.rest.size, values.size));
    rdd_column column = {values.data, shape & 8 ? offsets : NULL, offsets + 1,
                         shape & 16 ? nulls : NULL, sizes[0]};
    struct frame_encoder encoder = {.compress = shape & 32};
    frame_encode(&encoder, &(rdd_batch){.count = rows, .column_count = 1, .columns = &column},
                 &frame);
    replay(buffer_bytes(&frame), schema);
    frame_encoder_fini(&encoder);
    buffer_fini(&values);
    buffer_fini(&frame);
}

static void decode_manifest(const uint8_t *data, size_t size) {
    char *signed_copy = memcpy(xmalloc(size + sizeof(uint64_t)), data, size);
    uint64_t checksum = XXH3_64bits(data, size);
    memcpy(signed_copy + size, &checksum, sizeof checksum);
    struct manifest manifest;
    struct error error;
    manifest_decode((rdd_bytes){signed_copy, size}, &manifest, &error);
    if (manifest_decode((rdd_bytes){signed_copy, size + sizeof checksum}, &manifest, &error) &&
        manifest.parts.data + manifest.parts.size != signed_copy + size)
        abort();
    free(signed_copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const rdd_type *const types[] = {RDD_TYPE(i64),
                                            RDD_TYPE(f32),
                                            RDD_TYPE(boolean_opt),
                                            RDD_TYPE(bytes),
                                            RDD_TYPE(f64_array),
                                            RDD_TYPE(flagged),
                                            RDD_TYPE(flagged_array_opt),
                                            RDD_TYPE(bytes_list),
                                            RDD_TYPE(i16_array_list)};
    if (size < 2) return 0;
    struct schema schema = {types[data[0] % COUNT_OF(types)], 1};
    decode_manifest(data, size);
    replay((rdd_bytes){(const char *)data, size}, schema);
    replay_forged((rdd_bytes){(const char *)data + 2, size - 2}, schema, data[1]);
    return 0;
}
