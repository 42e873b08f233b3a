/* What the driver tells each operator in node->parameters. Those of the file operators are in
 * storage/formats. */
#ifndef RUNTIME_PLAN_PARAMETERS_H
#define RUNTIME_PLAN_PARAMETERS_H

#include "runtime/data/batch.h"
#include "runtime/plan/node.h"

/* The struct at the start of a node's parameters. */
#define PARAMETERS(node, type) ((const type *)(const void *)(node)->parameters.data)
#define AS_PARAMETERS(value) ((rdd_bytes){(const char *)&(value), sizeof(value)})

/* Marks a struct that a packed batch follows, so that the batch is aligned. */
#define BEFORE_BATCHES __attribute__((aligned(16)))

/* The packed batch after such a struct of `size` bytes. Without one, `view` is left as it is. */
static inline void unpack_after(const struct node *node, size_t size, struct batch_view *view) {
    batch_unpack(&(rdd_bytes){node->parameters.data + size, node->parameters.size - size}, view);
}

/* Parameters are sent and compared as bytes, so no struct below may have padding. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

struct range_parameters {
    int64_t start;
    int64_t step;
    uint64_t count;
};

enum map_shape {
    MAP_RECORDS, /* the result is what the function emits */
    MAP_VALUES,  /* it sees and replaces all but the first column */
    MAP_PREPEND, /* what it emits goes before the record */
    MAP_CALL     /* it is a function of SQL: see executor/operators/call.h */
};

struct map_parameters {
    enum map_shape shape;
    uint32_t one_to_one; /* the task fails unless each record gives exactly one */
};

/* OP_SELECT has a uint32_t per column, OP_LIMIT and OP_SKETCH a uint64_t count, and OP_INDEX the
 * int64_t first index of each partition. */

/* OP_INDEX with no parameters gives each record its position: the partition in the top bits, and
 * the index within it below. OP_TRY_MAP has a uint64_t time limit in nanoseconds, or 0. */
enum { POSITION_INDEX_BITS = 40 };

static inline uint32_t position_partition(uint64_t position) {
    return (uint32_t)(position >> POSITION_INDEX_BITS);
}

static inline uint64_t position_index(uint64_t position) {
    return position % ((uint64_t)1 << POSITION_INDEX_BITS);
}

struct sample_parameters {
    uint64_t seed;
    double low; /* keeps a record whose draw is in [low, high) */
    double high;
    uint64_t with_replacement; /* then `high` is the mean number of copies */
};

/* Functions: add, merge, create. The zero, if any, follows as a packed batch. */
struct BEFORE_BATCHES combine_parameters {
    uint32_t key_columns;
    uint32_t partial;   /* a shuffle follows, so a key may be emitted more than once */
    uint32_t may_recur; /* a loop may bring the same keys again; see executor/task/memo.h */
    uint32_t by_row;    /* the functions allow for it; see executor/aggregate/totals.h */
};

enum { COMBINE_ADD, COMBINE_MERGE, COMBINE_CREATE };

enum { MAX_KEY_COLUMNS = 256 };
enum { KEY_DESCENDING = 1, KEY_NULLS_LAST = 2 };

/* The function, if any, is the comparator. */
struct sort_order {
    uint32_t key_columns;
    uint32_t unused;
    uint8_t flags[MAX_KEY_COLUMNS];
};

struct sort_parameters {
    struct sort_order order;
    uint64_t limit;     /* UINT64_MAX for all */
    uint64_t may_recur; /* as in struct combine_parameters */
};

/* OP_GROUP has no parameters. Its input has equal keys next to each other. If it has a function, it
 * streams each group through that. */

enum join_kind {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SEMI,  /* left records that have a match, with no right columns */
    JOIN_ANTI,  /* and those that have none */
    JOIN_MARK,  /* each left record, with a boolean that tells whether it has a match */
    JOIN_SINGLE /* as JOIN_LEFT, but a second match of one left record fails the job */
};

static inline bool join_gives_pairs(enum join_kind kind) {
    return kind != JOIN_SEMI && kind != JOIN_ANTI && kind != JOIN_MARK;
}

static inline bool join_keeps_unmatched_left(enum join_kind kind) {
    return kind != JOIN_INNER && kind != JOIN_RIGHT && kind != JOIN_SEMI;
}

static inline bool join_keeps_unmatched_right(enum join_kind kind) {
    return kind == JOIN_RIGHT || kind == JOIN_FULL;
}

/* The function, if any, is an RDD_ROLE_FILTER that a pair must pass as well to match. */
struct join_parameters {
    enum join_kind kind;
    uint32_t key_columns;
};

enum spread {
    SPREAD_HASH,
    SPREAD_RANGE, /* the upper bounds follow as a packed batch; the function may be a comparator */
    SPREAD_USER,  /* the function is the partitioner */
    SPREAD_EVEN,
    SPREAD_RELAYED /* the last column, a u32, is the reducer, and is dropped */
};

struct BEFORE_BATCHES shuffle_parameters {
    enum spread spread;
    uint32_t reducers;
    struct sort_order order; /* only `key_columns`, unless by range */
    /* If not 0, this is the first half of a relayed shuffle (driver/api/shuffle.c): each record
     * goes to relay number reducer / group_size, with its reducer as a further column. */
    uint32_t group_size;
    uint32_t unused[3];
};

/* The OP_SHUFFLE_READ of the second half has that group size as a uint32_t parameter. */

/* A value of up to SMALL_BROADCAST_BYTES follows. The driver holds a larger one as the node's
 * input, and executors fetch it in pieces. */
struct broadcast_parameters {
    uint64_t size;
    uint64_t unused; /* keeps the value aligned */
};

#define SMALL_BROADCAST_BYTES (64 * KIB)
#define BROADCAST_PIECE_BYTES MIB

static inline rdd_bytes broadcast_piece(rdd_bytes value, uint32_t piece) {
    size_t start = piece * BROADCAST_PIECE_BYTES;
    return (rdd_bytes){value.data + start, MIN(value.size - start, BROADCAST_PIECE_BYTES)};
}

#pragma GCC diagnostic pop

#endif
