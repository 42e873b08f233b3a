#include "storage/formats/compression.h"

#include "runtime/base/alloc.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

const struct compression_format *compression_format_of(enum compression compression) {
    static const struct compression_format none = {.name = "none", .suffixes = {""}};
    static const struct compression_format *const formats[COMPRESSION_COUNT] = {
        &none, &gzip_compression, &zstd_compression};
    return formats[compression];
}

enum compression compression_by_first_bytes(rdd_bytes first_bytes) {
    for (enum compression each = COMPRESSION_GZIP; each < COMPRESSION_COUNT; each++)
        if (compression_format_of(each)->recognises(first_bytes)) return each;
    return COMPRESSION_NONE;
}

bool has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length > suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

enum compression compression_by_suffix(const char *path) {
    for (enum compression each = COMPRESSION_GZIP; each < COMPRESSION_COUNT; each++)
        for (const char *const *suffix = compression_format_of(each)->suffixes; *suffix; suffix++)
            if (has_suffix(path, *suffix)) return each;
    return COMPRESSION_NONE;
}

struct converter {
    struct transcoder transcoder;
    iconv_t state;
};

static enum transcoder_status convert(struct transcoder *transcoder, rdd_bytes *input, bool last,
                                      struct buffer *output, size_t limit) {
    iconv_t state = ((struct converter *)transcoder)->state;
    char *from = (char *)input->data, *to = output->data + output->size;
    size_t left = input->size, room = limit - output->size;
    bool converted = !left || iconv(state, &from, &left, &to, &room) != (size_t)-1;
    /* Some encodings hold a character back, or end with a shift sequence. */
    if (converted && last) converted = iconv(state, NULL, NULL, &to, &room) != (size_t)-1;
    bytes_advance(input, input->size - left);
    output->size = limit - room;
    if (converted) return last ? TRANSCODER_DONE : TRANSCODER_NEEDS_INPUT;
    if (errno == E2BIG) return TRANSCODER_FULL;
    if (errno == EINVAL && !last) return TRANSCODER_NEEDS_INPUT;
    return transcoder_fail(transcoder, "it has a character that this encoding lacks");
}

static void converter_free(struct transcoder *transcoder) {
    iconv_close(((struct converter *)transcoder)->state);
    free(transcoder);
}

struct transcoder *encoding_converter_new(const char *from, const char *to) {
    struct converter converter = {{convert, converter_free, NULL}, iconv_open(to, from)};
    return (intptr_t)converter.state == -1 ? NULL : xmemdup(&converter, sizeof converter);
}
