/* Thrift's compact protocol, in which Parquet stores its footer and page headers. One table for
 * each struct drives both reading and writing. Any thread.
 *
 * The C struct behind a table starts with a `uint32_t present`, which has bit N set if field N was
 * read or is to be written. Integers and booleans are int64_t, and binary fields are rdd_bytes. */
#ifndef STORAGE_FORMATS_PARQUET_THRIFT_H
#define STORAGE_FORMATS_PARQUET_THRIFT_H

#include "runtime/base/arena.h"
#include "runtime/base/wire.h"

/* The numbers are the protocol's. */
enum thrift_kind {
    THRIFT_BOOL = 1,
    THRIFT_I8 = 3,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_STRUCT = 12
};

enum { THRIFT_OPTIONAL = 0, THRIFT_REQUIRED = 1, THRIFT_LIST = 2 };

struct thrift_field {
    uint8_t id; /* below 32, and rising within a table; 0 ends the table */
    enum thrift_kind kind;
    unsigned flags;
    size_t offset;
    const struct thrift_struct *type; /* NULL for a struct with no fields, which takes no room */
};

struct thrift_struct {
    size_t size;
    const struct thrift_field *fields;
};

#define THRIFT_LIST_OF(type) \
    struct {                 \
        type *items;         \
        size_t count;        \
    }

#define THRIFT_BIT(id) (UINT32_C(1) << (id))

/* Fills a zeroed struct, skipping the fields that its table lacks. Binary fields are borrowed from
 * the input, and lists live in the arena, which may be NULL if the table has none. Input that is
 * cut short, malformed or lacks a required field sets `from->failed`. */
void thrift_read(struct reader *from, const struct thrift_struct *type, void *object,
                 struct arena *arena);
/* Writes the required fields, and those marked as present. */
void thrift_write(struct buffer *to, const struct thrift_struct *type, const void *object);

/* Integers of seven bits a byte, low bits first, which Parquet's encodings use too. The signed form
 * moves the sign to the lowest bit. */
uint64_t read_varint(struct reader *from);
int64_t read_signed_varint(struct reader *from);
void write_varint(struct buffer *to, uint64_t value);

#endif
