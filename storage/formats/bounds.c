#include "storage/formats/bounds.h"

/* False if either is NULL. */
static bool is_less(rdd_value a, rdd_value b) {
    if (a.type == RDD_VOID || b.type == RDD_VOID) return false;
    switch (rdd_sql_kind(a.type)) {
    case RDD_DECIMAL: return unscaled_of(&a) < unscaled_of(&b);
    case RDD_BOOLEAN: return a.boolean < b.boolean;
    case RDD_DOUBLE: return real_less(a.real, b.real);
    case RDD_STRING: return compare_text(a.string, b.string) < 0;
    case RDD_DATE: return a.date < b.date;
    default: return a.bigint < b.bigint;
    }
}

bool bounds_overlap(const struct column_bounds *bounds, rdd_value least, rdd_value greatest) {
    if (is_less(greatest, bounds->low) || is_less(bounds->high, least)) return false;
    for (uint32_t i = 0; i < bounds->among_count; i++)
        if (!is_less(greatest, bounds->among[i]) && !is_less(bounds->among[i], least)) return true;
    return bounds->among_count == 0;
}
