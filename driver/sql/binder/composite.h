/* Functions that have no kernel of their own, and are built from other operations. For functions.c
 * and time_functions.c only. */
#ifndef DRIVER_SQL_BINDER_COMPOSITE_H
#define DRIVER_SQL_BINDER_COMPOSITE_H

#include "driver/sql/binder/analysis.h"

/* Returns NULL if the types do not suit. It may change `in`. */
typedef expression composer(struct arena *arena, expression *in, uint32_t count);
#define COMPOSER(name)                                                      \
    static expression name(struct arena *arena, RDD__UNUSED expression *in, \
                           RDD__UNUSED uint32_t count)

enum { ANY_NUMBER = INT32_MAX };

/* With fewer or more arguments than it takes, the name means an operation, if there is one. */
struct composite {
    const char *name;
    composer *compose;
    uint32_t least, most;
};

/* It ends with a zeroed entry. */
extern const struct composite time_composites[];

static inline expression text_constant(struct arena *arena, const char *text) {
    return expression_constant(arena, rdd_string(text));
}

static inline expression whole_constant(struct arena *arena, int64_t number) {
    return expression_constant(arena, rdd_bigint(number));
}

#endif
