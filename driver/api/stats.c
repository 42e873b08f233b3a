/* Count, mean and spread of a column of numbers, merged so that large values lose no precision. */
#include "driver/api/actions.h"
#include "driver/api/errors.h"
#include "driver/api/functions.h"

#include <math.h>

/* `squares` is the sum of squared distances from the mean. */
RDD_STRUCT(moments, (f64, count), (f64, sum), (f64, mean), (f64, squares), (f64, min), (f64, max));

/* NaN is the greatest number, as it is to RDD_MIN and RDD_MAX. */
static const moments NO_MOMENTS = {.min = NAN, .max = -INFINITY};

static double least(double a, double b) { return b < a || isnan(a) ? b : a; }
static double greatest(double a, double b) { return b > a || isnan(b) ? b : a; }

static void merge_into(moments *total, const moments *part) {
    if (part->count == 0) return;
    double count = total->count + part->count;
    double gap = part->mean - total->mean;
    total->squares += part->squares + gap * (total->count * part->count / count) * gap;
    total->mean += gap * (part->count / count);
    total->count = count;
    total->sum += part->sum;
    total->min = least(total->min, part->min);
    total->max = greatest(total->max, part->max);
}

RDD_AGGREGATE(merge_moments, (moments, total), (moments, part)) { merge_into(total, &part); }

#define WIDEN(kind, T)                                                                          \
    case kind:                                                                                  \
        for (uint32_t i = 0; i < batch->count; i++) to[i] = (double)RDD_COLUMN(batch, T, 0)[i]; \
        break

static void widen(rdd_kind kind, const rdd_batch *batch, double *to) {
    switch (kind) {
        WIDEN(RDD_KIND_I8, i8);
        WIDEN(RDD_KIND_I16, i16);
        WIDEN(RDD_KIND_I32, i32);
        WIDEN(RDD_KIND_I64, i64);
        WIDEN(RDD_KIND_U8, u8);
        WIDEN(RDD_KIND_U16, u16);
        WIDEN(RDD_KIND_U32, u32);
        WIDEN(RDD_KIND_U64, u64);
        WIDEN(RDD_KIND_F32, f32);
    default: memcpy(to, batch->columns->data, batch->count * sizeof *to);
    }
}

static void add_numbers(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                        rdd_task *task) {
    (void)ids;
    double numbers[BATCH_ROWS];
    widen(*(const rdd_kind *)rdd_env(task), batch, numbers);
    moments part = NO_MOMENTS;
    for (uint32_t i = 0; i < batch->count; i++) {
        part.sum += numbers[i];
        part.min = least(part.min, numbers[i]);
        part.max = greatest(part.max, numbers[i]);
    }
    part.count = batch->count;
    part.mean = part.sum / part.count;
    for (uint32_t i = 0; i < batch->count; i++)
        part.squares += (numbers[i] - part.mean) * (numbers[i] - part.mean);
    merge_into((moments *)(void *)states[0]->data, &part);
}

bool rdd_stats(rdd *numbers, rdd_summary *summary) {
    static const rdd_type *const STATE[] = {RDD_TYPE(moments), NULL};
    static const rdd_code ADD = {"stats", RDD_ROLE_FOLD, (void (*)(void))add_numbers, .out = STATE};
    if (numbers->error) return context_fail(numbers->context, "%s", numbers->error);
    const rdd_type *type = numbers->schema.types;
    if (numbers->schema.count != 1 || !type_is_number(type) || type->optional)
        return context_fail(numbers->context, "stats needs one column of numbers, not %s",
                            schema_name(numbers->schema).text);
    moments total = NO_MOMENTS;
    rdd_fn add = RDD_WITH((rdd_fn){.code = &ADD}, type->kind);
    if (!aggregate_as(numbers, "stats", RDD_ONE(moments, &total), add, merge_moments)) return false;
    /* An infinite value spoils the running mean, but not the sum. */
    if (!isfinite(total.mean)) total.mean = total.sum / total.count;
    double variance = total.count > 0 ? total.squares / total.count : NAN;
    double sample_variance = total.count > 1 ? total.squares / (total.count - 1) : NAN;
    *summary = (rdd_summary){.count = (int64_t)total.count,
                             .sum = total.sum,
                             .mean = total.count > 0 ? total.mean : NAN,
                             .min = total.count > 0 ? total.min : INFINITY,
                             .max = total.max,
                             .variance = variance,
                             .stdev = sqrt(variance),
                             .sample_variance = sample_variance,
                             .sample_stdev = sqrt(sample_variance)};
    return true;
}
