/* Any bytes must be safe to read as a .npy file, or as lines compressed with gzip or zstd. */
#include "fuzz/files.h"

RDD_STRUCT(flagged, (boolean, flag), (i32, number), (char, code, 3));

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const rdd_type *const types[] = {
        RDD_TYPE(bytes),     RDD_TYPE(bytes),   RDD_TYPE(bytes),   RDD_TYPE(i64),
        RDD_TYPE(f32_array), RDD_TYPE(boolean), RDD_TYPE(flagged), RDD_TYPE(u8_array)};
    if (size < 1) return 0;
    size_t choice = data[0] % COUNT_OF(types);
    struct pinned_file file = file_with((rdd_bytes){(const char *)data + 1, size - 1});
    if (choice < 2) {
        file.compression = choice ? COMPRESSION_GZIP : COMPRESSION_ZSTD;
        file.splittable = false;
    }
    struct buffer text = {0};
    struct file_scan scan = {.range.end = END_OF_FILE, .schema = {types[choice], 1}};
    read_as_text(choice < 2 ? &lines_format : &npy_format, file, scan, &text);
    buffer_fini(&text);
    return 0;
}
