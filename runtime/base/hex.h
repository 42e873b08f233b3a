/* Bytes as hexadecimal text, for channels that carry only strings. */
#ifndef RUNTIME_BASE_HEX_H
#define RUNTIME_BASE_HEX_H

#include <stdlib.h>

/* Writes 2 * size digits and a terminator. */
static inline void hex_encode(const void *data, size_t size, char *text) {
    for (const unsigned char *byte = data; size--; byte++) {
        *text++ = "0123456789abcdef"[*byte >> 4];
        *text++ = "0123456789abcdef"[*byte & 15];
    }
    *text = 0;
}

/* Reads 2 * size digits. */
static inline void hex_decode(const char *text, void *data, size_t size) {
    for (unsigned char *byte = data; size--; byte++, text += 2)
        *byte = (unsigned char)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
}

#endif
