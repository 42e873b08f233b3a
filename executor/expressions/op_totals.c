/* Internal operations that make the arguments of totals, and read their results. A total has one
 * argument, so these hold whatever is more than one value as the bytes of a STRING. */
#include "executor/expressions/rowwise.h"
#include "executor/expressions/totals.h"
#include "executor/shuffle/keys.h"

#include <math.h>

static bool pair_of(struct call *call) {
    const size_t count = call->count;
    struct real_pair *restrict pairs = buffer_reset(&call->out->text, count * sizeof *pairs);
    uint32_t *restrict starts = call->out->values, *restrict ends = starts + count;
    const double *x = (const void *)call->in[0]->data, *y = (const void *)call->in[1]->data;
    for (size_t row = 0; row < count; row++) pairs[row] = (struct real_pair){x[row], y[row]};
    for (size_t row = 0; row < count; row++) starts[row] = (uint32_t)row * (uint32_t)sizeof *pairs;
    for (size_t row = 0; row < count; row++) ends[row] = starts[row] + (uint32_t)sizeof *pairs;
    call->out->column.data = call->out->text.data;
    return call->out->text.size <= call->text_room || fail(call->error, "%s", TOO_MUCH_TEXT);
}

/* clang-format off */
FORMULA(pair_count, real, moments_in(in[0].string).count, RDD_DOUBLE, RDD_STRING)
FORMULA(moment_xx, real, moments_in(in[0].string).xx, RDD_DOUBLE, RDD_STRING)
FORMULA(moment_yy, real, moments_in(in[0].string).yy, RDD_DOUBLE, RDD_STRING)
FORMULA(moment_xy, real, moments_in(in[0].string).xy, RDD_DOUBLE, RDD_STRING)
/* clang-format on */

/* A keyed value is its key encoded for sorting, the bytes of the value, and the value's size as a
 * uint32_t. So the least of several is the one with the least key, which is what min_by needs. */
#define NULL_SIZE UINT32_MAX

static bool keyed_value(struct call *call) {
    static const uint8_t ascending = 0;
    struct key_encoder encoder;
    key_encoder_init(&encoder, (struct schema){column_type(call->types[0]), 1}, 1, &ascending);
    const rdd_column *keys =
        key_encode(&encoder, &(rdd_batch){call->count, 1, .columns = call->in[0]});
    struct vector *out = call->out;
    uint32_t *starts = out->values, *ends = starts + call->count;
    bool full = false;
    for (uint32_t row = 0; row < call->count && !full; row++) {
        rdd_bytes value = rdd_cell(call->in[1], row);
        uint32_t size = column_is_null(call->in[1], row) ? NULL_SIZE : (uint32_t)value.size;
        starts[row] = (uint32_t)out->text.size;
        full = !column_is_null(call->in[0], row) &&
               (put_text(call, rdd_cell(keys, row)) || put_text(call, value) ||
                put_text(call, (rdd_bytes){(const char *)&size, sizeof size}));
        ends[row] = (uint32_t)out->text.size;
    }
    out->column.data = out->text.data;
    out->column.nulls = call->in[0]->nulls;
    key_encoder_fini(&encoder);
    return !full || fail(call->error, "%s", TOO_MUCH_TEXT);
}

static bool value_of_keyed(struct call *call) {
    struct vector *out = call->out;
    uint32_t *starts = out->values, *ends = starts + call->count, width = out->column.width;
    for (uint32_t row = 0; row < call->count; row++) {
        rdd_bytes cell = rdd_cell(call->in[0], row);
        uint32_t size = NULL_SIZE;
        if (cell.size) memcpy(&size, cell.data + (cell.size -= sizeof size), sizeof size);
        out->nulls[row] = size == NULL_SIZE;
        if (out->nulls[row]) size = 0;
        const char *value = cell.data + cell.size - size;
        if (call->result == RDD_STRING) {
            starts[row] = (uint32_t)(value - call->in[0]->data);
            ends[row] = starts[row] + size;
        } else {
            memcpy(memset((char *)out->values + (size_t)row * width, 0, width), value, size);
        }
    }
    if (call->result == RDD_STRING) out->column.data = call->in[0]->data;
    out->column.nulls = out->nulls;
    return true;
}

const struct operation total_operations[] = {
    {"pair of", pair_of, RDD_STRING, {RDD_DOUBLE, RDD_DOUBLE}, FALLIBLE, NULL},
    ENTRY("pair count", pair_count, 0),
    ENTRY("moment xx", moment_xx, 0),
    ENTRY("moment yy", moment_yy, 0),
    ENTRY("moment xy", moment_xy, 0),
    /* These two take any types, which the caller gives to expression_apply. */
    {"keyed value", keyed_value, RDD_STRING, {RDD_STRING, RDD_STRING}, SEES_NULLS, NULL},
    {"value of keyed", value_of_keyed, RDD_STRING, {RDD_STRING}, SEES_NULLS, NULL},
    {0},
};
