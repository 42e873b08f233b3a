#include "runtime/text/utf8.h"

#include <stdbool.h>
#include <stdint.h>

/* The length of the valid character at `text`, or 0. */
static size_t decode(const unsigned char *text, uint32_t *character) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = text[0];
    if (text[0] < 0x80) return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8) return 0;
    size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        *character = *character << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < least[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

void utf8_append(struct buffer *to, const char *text, size_t limit, enum utf8_controls controls) {
    static const char replacement[] = "\xef\xbf\xbd";
    for (; *text && limit; limit--) {
        uint32_t character;
        size_t length = decode((const unsigned char *)text, &character);
        bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
        if (length == 0 || (control && controls == CONTROLS_REPLACED))
            buffer_append(to, replacement, sizeof replacement - 1);
        else
            buffer_append(to, text, length);
        text += length ? length : 1;
    }
}
