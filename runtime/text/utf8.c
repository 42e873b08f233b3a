#include "runtime/text/utf8.h"

#include <utf8proc.h>

int32_t next_character(rdd_bytes *text) {
    int32_t code;
    ptrdiff_t size = utf8proc_iterate((const uint8_t *)text->data, (ptrdiff_t)text->size, &code);
    size_t taken = size < 0 ? 1 : (size_t)size;
    *text = (rdd_bytes){text->data + taken, text->size - taken};
    return size < 0 ? -1 : code;
}

void append_character(struct buffer *to, int32_t code) {
    uint8_t bytes[4];
    buffer_append(to, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

void utf8_append(struct buffer *to, const char *text, size_t limit, enum utf8_controls controls) {
    enum { REPLACEMENT = 0xfffd };
    for (rdd_bytes rest = rdd_text(text); rest.size && limit; limit--) {
        int32_t code = next_character(&rest);
        bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
        bool replaced = code < 0 || (control && controls == CONTROLS_REPLACED);
        append_character(to, replaced ? REPLACEMENT : code);
    }
}
