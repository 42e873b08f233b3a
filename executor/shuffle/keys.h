/* Encodes keys as plain bytes. Whatever their types, equal keys encode to equal bytes, and in an
 * ordered encoding memcmp gives their order. So hashing, sorting and merging need not know about
 * types. An encoder is used by one thread. */
#ifndef EXECUTOR_SHUFFLE_KEYS_H
#define EXECUTOR_SHUFFLE_KEYS_H

#include "runtime/data/batch.h"
#include "runtime/data/schema.h"

struct key_encoder {
    struct schema key;
    const uint8_t *flags; /* per column, as in struct sort_order; NULL if only equality matters */
    uint32_t width;       /* of every encoded key; 0 if it varies */
    bool direct;          /* the key's one column is its own encoding */
    struct schema stored; /* the schema of key_attach's result */
    uint32_t stored_at;   /* the index of the encoded key in that schema */
    ARRAY(rdd_type) stored_types;
    struct buffer data, offsets;
    rdd_column column;
    struct batch_view attached;
};

/* The key is the first `key_columns` of `record`. Borrows the types and flags. */
void key_encoder_init(struct key_encoder *encoder, struct schema record, uint32_t key_columns,
                      const uint8_t *flags);
void key_encoder_fini(struct key_encoder *encoder);

/* The results of these two are valid until `batch` goes or the next call. */
const rdd_column *key_encode(struct key_encoder *encoder, const rdd_batch *batch);
/* The record's columns, then the encoded key unless it is direct. */
const rdd_batch *key_attach(struct key_encoder *encoder, const rdd_batch *batch);

/* For an ordered encoding: false if a look at the first column shows that every key of the batch
 * comes after the encoded `bound`. It costs far less than encoding them. */
bool key_may_precede(const struct key_encoder *encoder, const rdd_batch *batch, rdd_bytes bound);

/* The first eight bytes of `data`, padded with zeros, as a number that orders as they do. `data`
 * must have PADDING after it. */
static inline uint64_t load_prefix(const char *data, size_t size) {
    uint64_t word;
    memcpy(&word, data, sizeof word);
    return __builtin_bswap64(word) & ~(size < 8 ? UINT64_MAX >> 8 * size : 0);
}

static inline int key_compare(rdd_bytes a, rdd_bytes b) {
    uint64_t left = load_prefix(a.data, a.size), right = load_prefix(b.data, b.size);
    size_t shared = MIN(a.size, b.size);
    if (left == right && shared > 8) {
        left = load_prefix(a.data + 8, a.size - 8);
        right = load_prefix(b.data + 8, b.size - 8);
    }
    if (left != right) return left < right ? -1 : 1;
    int order = shared > 16 ? memcmp(a.data + 16, b.data + 16, shared - 16) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

#endif
