/* The growable array. A zeroed one is empty. Macros evaluate the array more than once. */
#ifndef RUNTIME_BASE_ARRAY_H
#define RUNTIME_BASE_ARRAY_H

#include "runtime/base/alloc.h"

#include <stdlib.h>
#include <string.h>

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline void *array_grown(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    if (items && wanted <= *capacity) return items;
    *capacity = MAX(wanted, MAX(*capacity * 2, 4));
    return xrealloc(items, *capacity * item_size);
}

#define array_reserve(array, wanted)                                          \
    ((array)->items = array_grown((array)->items, &(array)->capacity, wanted, \
                                  sizeof(__typeof__(*(array)->items))))
#define array_push(array, ...)                                                                 \
    (array_reserve(array, (array)->count + 1), (array)->items[(array)->count] = (__VA_ARGS__), \
     (void)(array)->count++)
#define array_pop(array) ((array)->items[--(array)->count])
#define array_last(array) ((array)->items[(array)->count - 1])
/* Moves the last item into the gap. */
#define array_swap_remove(array, index) \
    ((array)->items[index] = array_last(array), (void)(array)->count--)
#define array_fini(array) (free((array)->items), (void)memset(array, 0, sizeof *(array)))
/* Declares `item` as a pointer to each item. */
#define array_each(item, array)                              \
    for (__typeof__(*(array)->items) *item = (array)->items; \
         (item) && (item) < (array)->items + (array)->count; (item)++)
/* The number of leading items for which `before` holds, by binary search. `before` sees `item`, a
 * pointer to one of them. */
#define array_partition_point(item, array, before)                      \
    __extension__({                                                     \
        size_t low_ = 0;                                                \
        for (size_t high_ = (array)->count; low_ < high_;) {            \
            size_t middle_ = low_ + (high_ - low_) / 2;                 \
            __typeof__((array)->items) item = &(array)->items[middle_]; \
            if (before)                                                 \
                low_ = middle_ + 1;                                     \
            else                                                        \
                high_ = middle_;                                        \
        }                                                               \
        low_;                                                           \
    })

#endif
