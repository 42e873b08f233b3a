/* The codec for text with few distinct bytes, such as digits, DNA or lower-case words. It works
 * where nothing repeats, and so LZ4 does not. Any thread. */
#ifndef STORAGE_CODEC_ALPHABET_H
#define STORAGE_CODEC_ALPHABET_H

#include <rdd/records.h>

/* `to` has raw.size + 8 bytes. Returns the coded size, or 0 if nothing is gained. */
size_t alphabet_pack(rdd_bytes raw, char *to);
/* As codec_decode. */
bool alphabet_unpack(rdd_bytes coded, char *to, size_t size);

#endif
