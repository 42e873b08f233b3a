/* The coding is the number of distinct bytes, those bytes, and then each eight input bytes as their
 * eight indexes, in as few bits as the largest needs. Fewer than eight at the end follow as they
 * are. */
#include "storage/codec/alphabet.h"

enum { MOST_LETTERS = 128 };

static size_t bits_for(size_t letters) {
    return letters <= 2 ? 1 : 64 - (size_t)__builtin_clzll(letters - 1);
}

static size_t coded_size(size_t letters, size_t size) {
    return 1 + letters + size / 8 * bits_for(letters) + size % 8;
}

size_t alphabet_pack(rdd_bytes raw, char *to) {
    const uint8_t *from = (const uint8_t *)raw.data;
    uint8_t index_of[256] = {0};
    uint8_t letters[256];
    size_t count = 0;
    for (size_t i = 0; i < raw.size; i++) index_of[from[i]] = 1;
    for (size_t byte = 0; byte < 256; byte++) {
        if (!index_of[byte]) continue;
        index_of[byte] = (uint8_t)count;
        letters[count++] = (uint8_t)byte;
    }
    if (count > MOST_LETTERS || coded_size(count, raw.size) >= raw.size) return 0;

    *to++ = (char)count;
    to = mempcpy(to, letters, count);
    size_t bits = bits_for(count);
    for (size_t left = raw.size / 8; left > 0; left--, from += 8, to += bits) {
        uint64_t indexes = 0;
        for (size_t i = 8; i-- > 0;) indexes = indexes << bits | index_of[from[i]];
        memcpy(to, &indexes, sizeof indexes);
    }
    memcpy(to, from, raw.size % 8);
    return coded_size(count, raw.size);
}

bool alphabet_unpack(rdd_bytes coded, char *to, size_t size) {
    size_t count = coded.size ? (uint8_t)coded.data[0] : 0;
    if (count > MOST_LETTERS || coded.size != coded_size(count, size)) return false;
    char letters[MOST_LETTERS] = {0};
    memcpy(letters, coded.data + 1, count);
    const char *from = coded.data + 1 + count;
    size_t bits = bits_for(count);
    uint64_t mask = ((uint64_t)1 << bits) - 1;
    for (size_t left = size / 8; left > 0; left--, from += bits, to += 8) {
        uint64_t indexes;
        memcpy(&indexes, from, sizeof indexes);
        for (size_t i = 0; i < 8; i++, indexes >>= bits) to[i] = letters[indexes & mask];
    }
    memcpy(to, from, size % 8);
    return true;
}
