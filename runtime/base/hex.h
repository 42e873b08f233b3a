/* Bytes as hexadecimal text, for channels that carry only strings. */
#ifndef RUNTIME_BASE_HEX_H
#define RUNTIME_BASE_HEX_H

#include <sodium.h>
#include <stdbool.h>
#include <string.h>

/* Writes 2 * size digits and a terminator. */
static inline void hex_encode(const void *data, size_t size, char *text) {
    sodium_bin2hex(text, 2 * size + 1, data, size);
}

/* False unless the text is exactly 2 * size digits. */
static inline bool hex_decode(const char *text, void *data, size_t size) {
    return strlen(text) == 2 * size &&
           sodium_hex2bin(data, size, text, 2 * size, NULL, NULL, NULL) == 0;
}

#endif
