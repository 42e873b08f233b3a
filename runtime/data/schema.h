/* The types of a record's columns: comparing them, describing them and deriving one from another.
 */
#ifndef RUNTIME_DATA_SCHEMA_H
#define RUNTIME_DATA_SCHEMA_H

#include "runtime/base/buffer.h"

#include <rdd/records.h>

enum { MAX_COLUMNS = 4096 };

/* A borrowed list of types. */
struct schema {
    const rdd_type *types;
    uint32_t count;
};

static inline struct schema schema_slice(struct schema schema, uint32_t from, uint32_t count) {
    return (struct schema){schema.types + from, count};
}

static inline struct schema schema_from(struct schema schema, uint32_t from) {
    return schema_slice(schema, from, schema.count - from);
}

/* For a list that ends with NULL, as an rdd_code has. */
static inline uint32_t type_list_length(const rdd_type *const *types) {
    uint32_t count = 0;
    while (types[count]) count++;
    return count;
}

static inline bool type_is_fixed(const rdd_type *type) { return type->depth == 0; }

static inline bool type_is_number(const rdd_type *type) {
    return type_is_fixed(type) && type->kind <= RDD_KIND_F64;
}

/* Structs are equal when their names and fields are. */
bool type_equal(const rdd_type *a, const rdd_type *b);
bool schema_equal(struct schema a, struct schema b);

/* As users write them: "f64_array", and "(bytes, i64)". */
struct type_name {
    char text[256];
};
struct type_name type_name(const rdd_type *type);
struct type_name schema_name(struct schema schema);

/* Appends a text that differs whenever the types do, struct fields and offsets included. */
void schema_signature(struct schema schema, struct buffer *text);

/* Calls `visit` for each run of plain numbers or chars in one element, in field order, until it
 * returns non-zero, and returns that. */
typedef int leaf_visitor(rdd_kind kind, size_t size, size_t offset, size_t count, void *state);
int type_each_leaf(const rdd_type *type, leaf_visitor *visit, void *state);

#endif
