/* The running totals of a combine: for each column, an array indexed by the id of the key. Fold
 * functions change them in place, on the task's thread.
 *
 * With `by_row`, the arrays of fixed-width columns are interleaved, so that a key's totals cost one
 * cache miss and not one each. Users' functions expect plain arrays. */
#ifndef EXECUTOR_AGGREGATE_TOTALS_H
#define EXECUTOR_AGGREGATE_TOTALS_H

#include "executor/task/invocation.h"

struct total_column {
    rdd_states states;
    size_t stride;        /* from one total to the next */
    struct buffer values; /* the first is a spare, which takes the records with id RDD__SKIP */
    struct total_column *holder; /* whose `values` have this column's; perhaps itself */
    size_t offset;               /* within each stride of those */
    struct buffer capacities;
    size_t variable_bytes;
    bool has_long_list; /* see add_to_lists */
};

struct totals {
    struct schema schema;
    struct total_column *columns;
    rdd_states **states;
    uint32_t count;
};

/* One column's totals. A spare one lies before the first. */
struct total_array {
    char *first;
    size_t stride;
};

static inline struct total_array total_array_of(const rdd_states *states) {
    return (struct total_array){states->data, ((const struct total_column *)states)->stride};
}

/* RDD__SKIP gives the spare, which discards a record without a branch. */
static inline void *total_at(struct total_array totals, uint32_t id) {
    return totals.first + (int32_t)id * (ptrdiff_t)totals.stride;
}

void totals_init(struct totals *totals, struct schema schema, bool by_row);
void totals_fini(struct totals *totals);
void totals_clear(struct totals *totals);
size_t totals_bytes(const struct totals *totals);

/* Starts `count` more totals as copies of the listed rows, or without a list of the first ones. */
void totals_append(struct totals *totals, const rdd_column *from, const uint32_t *rows,
                   uint32_t count);
/* As rdd_fold_code, with the user's function or a built-in one. False if the task failed. */
bool totals_fold(struct totals *totals, struct invocation *function, const uint32_t *ids,
                 const rdd_batch *values);
/* For totals of bytes: appends each row's eight-byte value to its total, with `ids` as for
 * rdd_fold_code. A combine before a shuffle emits its totals when such a list grows long. */
void add_to_lists(rdd_states *states, const uint32_t *ids, const rdd_batch *values);
bool totals_have_long_list(const struct totals *totals);
/* Adds each id's key and totals to `output`. */
bool totals_emit(struct totals *totals, const rdd_batch *keys, struct builder *output);

/* ---- builtins.c. Each folds one column, with `ids` as for rdd_fold_code. ---- */

/* RDD_SUM, RDD_MIN or RDD_MAX, whichever `function` is. */
void fold_builtin(struct invocation *function, const rdd_type *type, rdd_states *states,
                  const uint32_t *ids, const rdd_batch *values);
/* `role` is RDD_ROLE_MIN or RDD_ROLE_MAX. */
void fold_extremes(rdd_role role, const rdd_type *type, rdd_states *states, const uint32_t *ids,
                   const rdd_batch *values);

struct fold_input {
    const char *values;
    const uint32_t *ids;
    uint32_t count;
    bool few_totals; /* they are in the processor's cache, so prefetching would only cost time */
};

enum { FOLDED_AT_ONCE = 4, FOLD_PREFETCH_DISTANCE = 32 };

/* Runs `statement` for each `row` of an input that has ids, with `total` pointing to the row's. The
 * addresses of several are found before any is stored to, which lets the processor overlap them. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOLD_EACH_ROW(T, input, totals, statement)                                            \
    do {                                                                                      \
        size_t row = 0;                                                                       \
        while (row + FOLDED_AT_ONCE <= (input).count) {                                       \
            const uint32_t *next = (input).ids + row;                                         \
            T *found[FOLDED_AT_ONCE];                                                         \
            for (size_t i = 0; i < FOLDED_AT_ONCE; i++) found[i] = total_at(totals, next[i]); \
            if (!(input).few_totals &&                                                        \
                row + FOLD_PREFETCH_DISTANCE + FOLDED_AT_ONCE <= (input).count)               \
                for (size_t i = 0; i < FOLDED_AT_ONCE; i++)                                   \
                    __builtin_prefetch(total_at(totals, next[i + FOLD_PREFETCH_DISTANCE]));   \
            for (size_t i = 0; i < FOLDED_AT_ONCE; i++, row++) {                              \
                T *total = found[i];                                                          \
                statement;                                                                    \
            }                                                                                 \
        }                                                                                     \
        for (; row < (input).count; row++) {                                                  \
            T *total = total_at(totals, (input).ids[row]);                                    \
            statement;                                                                        \
        }                                                                                     \
    } while (0)

/* Defines a function that sets each row's `*total` to `folded`. With no ids there is one total. */
#define FOLD_LOOP(name, T, folded)                                         \
    static void name(struct fold_input input, struct total_array totals) { \
        const rdd_column column = {.data = input.values};                  \
        if (input.ids) {                                                   \
            FOLD_EACH_ROW(T, input, totals, *total = (folded));            \
            return;                                                        \
        }                                                                  \
        T only = *(T *)total_at(totals, 0), *total = &only;                \
        for (size_t row = 0; row < input.count; row++) *total = (folded);  \
        *(T *)total_at(totals, 0) = only;                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* `role` is RDD_ROLE_SUM, RDD_ROLE_MIN or RDD_ROLE_MAX. */
void fold_numbers(rdd_role role, rdd_kind kind, struct fold_input input, struct total_array totals);
/* Replaces one total with a copy of `value`. */
void set_total(const rdd_type *type, rdd_states *states, uint32_t id, rdd_bytes value);

#endif
