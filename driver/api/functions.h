/* Checks a user's function against the records that it will get, when the plan is built, and
 * converts the program's values to records. Any thread. */
#ifndef DRIVER_API_FUNCTIONS_H
#define DRIVER_API_FUNCTIONS_H

#include "driver/api/handle.h"

/* A schema being put together. A zeroed one is empty. */
struct columns {
    ARRAY(rdd_type) list;
};

void columns_add(struct columns *columns, struct schema schema);
/* Adds the types of one of an rdd_code's NULL-terminated lists. The list may be NULL. */
void columns_add_listed(struct columns *columns, const rdd_type *const *types);

static inline struct schema columns_schema(const struct columns *columns) {
    return (struct schema){columns->list.items, (uint32_t)columns->list.count};
}

/* Frees the columns, which `result` was made from, and returns `result`. */
static inline rdd *columns_fini_and_return(struct columns *columns, rdd *result) {
    array_fini(&columns->list);
    return result;
}

/* What a call needs of its function. A schema with no columns means that it must have none. */
struct signature {
    const char *call;
    rdd_role role;
    struct schema in;
    struct schema second;
    bool emits;
};

/* Each of these returns NULL if all is well, and otherwise a new reference to an RDD that carries
 * the error. An error that the source already carries takes precedence. */
rdd *refuse_function(rdd *source, rdd_fn fn, const struct signature *signature);
/* For a function that adds `values` to `totals`: RDD_REDUCE, RDD_AGGREGATE or a built-in one. */
rdd *refuse_fold(rdd *source, const char *call, rdd_fn fn, struct schema totals,
                 struct schema values);
rdd *refuse_unless_pairs(rdd *source, const char *call);
/* For two sides whose first `count` columns must have the same types, optional or not. */
rdd *refuse_unlike(rdd *left, rdd *right, const char *call, uint32_t count);

bool function_fits(rdd_fn fn, const struct signature *signature, struct error *error);

/* The bytes of one of the program's values. Callers refuse optional types. */
rdd_bytes ref_value(rdd_ref ref, size_t index);
/* Initialises `record` with one record, which holds the program's value. */
void ref_to_record(rdd_ref ref, struct builder *record);

#endif
