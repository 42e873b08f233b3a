/* XXH3 for inputs of kilobytes or more. Some builds of xxHash have forms that pick AVX2 or AVX-512
 * at run time, and give the same hashes. Any thread. */
#ifndef RUNTIME_BASE_HASH_H
#define RUNTIME_BASE_HASH_H

#include <xxhash.h>

XXH64_hash_t XXH3_64bits_dispatch(const void *data, size_t size) __attribute__((weak));
XXH128_hash_t XXH3_128bits_dispatch(const void *data, size_t size) __attribute__((weak));

#define FASTEST_FORM(hash) (hash##_dispatch ? hash##_dispatch : (hash))

static inline XXH64_hash_t bulk_hash64(const void *data, size_t size) {
    return FASTEST_FORM(XXH3_64bits)(data, size);
}

static inline XXH128_hash_t bulk_hash128(const void *data, size_t size) {
    return FASTEST_FORM(XXH3_128bits)(data, size);
}

#undef FASTEST_FORM

#endif
