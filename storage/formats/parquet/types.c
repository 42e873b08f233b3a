#include "storage/formats/parquet/types.h"

#include "storage/formats/conversions.h"

enum { JULIAN_DAY_OF_1970 = 2440588, MAX_INT32_PRECISION = 9, UINT64_DIGITS = 20 };

static const uint32_t WIDTHS[] = {[PHYSICAL_BOOLEAN] = 1, [PHYSICAL_INT32] = 4,
                                  [PHYSICAL_INT64] = 8,   [PHYSICAL_INT96] = 12,
                                  [PHYSICAL_FLOAT] = 4,   [PHYSICAL_DOUBLE] = 8};

/* ---- Schemas ---- */

static struct time_type time_in(uint32_t unit) {
    return (struct time_type){.is_adjusted_to_utc = true, .unit = {unit}};
}

/* The element's annotation in its newer form, whichever the file has. */
static struct logical_type annotation_of(const struct schema_element *element) {
    if (element->present & HAS_LOGICAL_TYPE) return element->logical_type;
    if (!(element->present & HAS_CONVERTED_TYPE)) return (struct logical_type){0};
    switch (element->converted_type) {
    case CONVERTED_DECIMAL:
        return (struct logical_type){HAS_DECIMAL,
                                     .decimal = {0, element->scale, element->precision}};
    case CONVERTED_DATE: return (struct logical_type){.present = HAS_DATE};
    case CONVERTED_TIME_MILLIS: return (struct logical_type){HAS_TIME, .time = time_in(HAS_MILLIS)};
    case CONVERTED_TIME_MICROS: return (struct logical_type){HAS_TIME, .time = time_in(HAS_MICROS)};
    case CONVERTED_TIMESTAMP_MILLIS:
        return (struct logical_type){HAS_TIMESTAMP, .timestamp = time_in(HAS_MILLIS)};
    case CONVERTED_TIMESTAMP_MICROS:
        return (struct logical_type){HAS_TIMESTAMP, .timestamp = time_in(HAS_MICROS)};
    default: {
        bool is_unsigned = element->converted_type >= CONVERTED_UINT_8 &&
                           element->converted_type <= CONVERTED_UINT_64;
        return (struct logical_type){.present = is_unsigned ? HAS_INTEGER : 0};
    }
    }
}

static int64_t ticks_per_second(struct time_type time) {
    uint32_t unit = time.unit.present;
    return unit & HAS_MILLIS ? 1000 : unit & HAS_MICROS ? 1000000 : unit ? 1000000000 : 0;
}

static bool means(struct parquet_type *type, enum parquet_meaning meaning, rdd_sql_type sql) {
    type->meaning = meaning;
    type->sql = sql;
    return true;
}

static bool annotate(struct parquet_type *type, struct logical_type annotation) {
    enum physical_type physical = type->physical;
    bool integer = physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64;
    bool fixed = physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY;
    int64_t precision = annotation.decimal.precision, scale = annotation.decimal.scale;
    switch (annotation.present) {
    case HAS_DECIMAL:
        return (integer || physical >= PHYSICAL_BYTE_ARRAY) && precision >= 1 &&
               precision <= MAX_PRECISION && scale >= 0 && scale <= precision &&
               means(type, MEANS_DECIMAL, RDD_DECIMAL_OF(precision, scale));
    case HAS_DATE: return physical == PHYSICAL_INT32 && means(type, MEANS_DATE, RDD_DATE);
    case HAS_TIME:
        type->ticks_per_second = ticks_per_second(annotation.time);
        return integer && type->ticks_per_second && means(type, MEANS_TIME, RDD_STRING);
    case HAS_TIMESTAMP:
        type->ticks_per_second = ticks_per_second(annotation.timestamp);
        return physical == PHYSICAL_INT64 && type->ticks_per_second &&
               means(type, MEANS_TIMESTAMP, RDD_TIMESTAMP);
    case HAS_INTEGER:
        if (annotation.integer.is_signed || !integer) return integer;
        return means(type, MEANS_UNSIGNED,
                     physical == PHYSICAL_INT32 ? RDD_BIGINT : RDD_DECIMAL_OF(UINT64_DIGITS, 0));
    case HAS_UNKNOWN: return means(type, MEANS_PLAIN, RDD_VOID);
    case HAS_UUID: return fixed && type->width == 16 && means(type, MEANS_UUID, RDD_STRING);
    case HAS_FLOAT16: return fixed && type->width == 2 && means(type, MEANS_FLOAT16, RDD_DOUBLE);
    default: return true;
    }
}

bool parquet_type_of(const struct schema_element *element, struct parquet_type *type) {
    static const rdd_sql_type PLAIN_TYPES[] = {RDD_BOOLEAN, RDD_BIGINT, RDD_BIGINT, RDD_TIMESTAMP,
                                               RDD_DOUBLE,  RDD_DOUBLE, RDD_STRING, RDD_STRING};
    if ((uint64_t)element->type >= COUNT_OF(PLAIN_TYPES)) return false;
    *type = (struct parquet_type){.sql = PLAIN_TYPES[element->type],
                                  .physical = (enum physical_type)element->type};
    if (type->physical < PHYSICAL_BYTE_ARRAY) type->width = WIDTHS[type->physical];
    if (type->physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY) {
        if (element->type_length < 1 || element->type_length > INT32_MAX) return false;
        type->width = (uint32_t)element->type_length;
    }
    if (type->physical == PHYSICAL_INT96) type->meaning = MEANS_TIMESTAMP;
    type->ordered =
        type->physical != PHYSICAL_INT96 && element->converted_type != CONVERTED_INTERVAL;
    return annotate(type, annotation_of(element));
}

static void describe_decimal(struct schema_element *element, rdd_sql_type type) {
    element->present |= HAS_SCALE | HAS_PRECISION | (is_wide(type) ? HAS_TYPE_LENGTH : 0);
    element->type = is_wide(type)                               ? PHYSICAL_FIXED_LEN_BYTE_ARRAY
                    : rdd_precision(type) > MAX_INT32_PRECISION ? PHYSICAL_INT64
                                                                : PHYSICAL_INT32;
    element->type_length = sizeof(int128);
    element->scale = element->logical_type.decimal.scale = rdd_scale(type);
    element->precision = element->logical_type.decimal.precision = rdd_precision(type);
}

struct schema_element parquet_element_for(rdd_table_column column) {
    enum { NOT_CONVERTED = -1 };
    static const struct {
        enum physical_type physical;
        uint32_t logical;
        int converted;
    } FORMS[] = {[RDD_VOID] = {PHYSICAL_INT32, HAS_UNKNOWN, NOT_CONVERTED},
                 [RDD_BOOLEAN] = {PHYSICAL_BOOLEAN, 0, NOT_CONVERTED},
                 [RDD_BIGINT] = {PHYSICAL_INT64, 0, NOT_CONVERTED},
                 [RDD_DOUBLE] = {PHYSICAL_DOUBLE, 0, NOT_CONVERTED},
                 [RDD_STRING] = {PHYSICAL_BYTE_ARRAY, HAS_STRING, CONVERTED_UTF8},
                 [RDD_DATE] = {PHYSICAL_INT32, HAS_DATE, CONVERTED_DATE},
                 [RDD_TIMESTAMP] = {PHYSICAL_INT64, HAS_TIMESTAMP, CONVERTED_TIMESTAMP_MICROS},
                 [RDD_DECIMAL] = {PHYSICAL_INT64, HAS_DECIMAL, CONVERTED_DECIMAL}};
    rdd_sql_type kind = rdd_sql_kind(column.type);
    struct schema_element element = {
        .present = HAS_TYPE | HAS_REPETITION_TYPE,
        .type = FORMS[kind].physical,
        .repetition_type = REPETITION_OPTIONAL,
        .name = rdd_text(column.name),
        .converted_type = FORMS[kind].converted,
        .logical_type = {FORMS[kind].logical, .timestamp = time_in(HAS_MICROS)}};
    if (FORMS[kind].logical) element.present |= HAS_LOGICAL_TYPE;
    if (FORMS[kind].converted != NOT_CONVERTED) element.present |= HAS_CONVERTED_TYPE;
    if (kind == RDD_DECIMAL) describe_decimal(&element, column.type);
    return element;
}

bool parquet_type_widens(rdd_sql_type from, rdd_sql_type to) {
    if (from == to || from == RDD_VOID) return true;
    if (from == RDD_DATE) return to == RDD_TIMESTAMP;
    if (from != RDD_BIGINT && !is_decimal(from)) return false;
    return to == RDD_DOUBLE || (is_decimal(to) && rdd_scale(to) >= rdd_scale(from));
}

/* ---- Values ---- */

static inline int64_t integer_in(const rdd_column *values, size_t row) {
    return values->width == 4 ? LOAD(int32_t, values->data + 4 * row)
                              : LOAD(int64_t, values->data + 8 * row);
}

static void to_reals(const rdd_column *values, uint32_t count, double *reals) {
    const char *data = values->data;
    if (values->width == 8)
        memcpy(reals, data, count * sizeof *reals);
    else if (values->width == 4)
        for (size_t i = 0; i < count; i++) reals[i] = LOAD(float, data + 4 * i);
    else
        for (size_t i = 0; i < count; i++) reals[i] = real_of_half(LOAD(uint16_t, data + 2 * i));
}

static void to_integers(const struct parquet_type *type, const rdd_column *values, uint32_t count,
                        int64_t *integers) {
    const char *data = values->data;
    if (values->width == 8)
        memcpy(integers, data, count * sizeof *integers);
    else if (type->meaning == MEANS_UNSIGNED)
        for (size_t i = 0; i < count; i++) integers[i] = LOAD(uint32_t, data + 4 * i);
    else
        for (size_t i = 0; i < count; i++) integers[i] = LOAD(int32_t, data + 4 * i);
}

static bool all_within(const int64_t *integers, uint32_t count, int64_t least, int64_t most) {
    bool outside = false;
    for (size_t i = 0; i < count; i++) outside |= (integers[i] < least) | (integers[i] > most);
    return !outside;
}

static bool to_dates(const rdd_column *values, uint32_t count, int32_t *dates) {
    memcpy(dates, values->data, count * sizeof *dates);
    bool outside = false;
    for (size_t i = 0; i < count; i++) outside |= (dates[i] < FIRST_DATE) | (dates[i] > LAST_DATE);
    return !outside;
}

static bool to_timestamps(const struct parquet_type *type, const rdd_column *values, uint32_t count,
                          int64_t *timestamps) {
    for (size_t i = 0; i < count; i++) {
        const char *at = values->data + i * values->width;
        if (type->physical == PHYSICAL_INT96) {
            /* Nanoseconds of the day, and then the Julian day. */
            int64_t date = (int64_t)LOAD(int32_t, at + 8) - JULIAN_DAY_OF_1970;
            if (date < FIRST_DATE || date > LAST_DATE) return false;
            timestamps[i] = date * DAY_MICROS + micros_of(LOAD(int64_t, at), 1000000000);
        } else {
            timestamps[i] = micros_of(LOAD(int64_t, at), type->ticks_per_second);
        }
    }
    return all_within(timestamps, count, FIRST_DATE * DAY_MICROS, (LAST_DATE + 1) * DAY_MICROS - 1);
}

/* Two's complement, high byte first, of any length. */
static inline bool unscaled_of_bytes(rdd_bytes bytes, int128 *unscaled) {
    uint8_t sign = bytes.size && bytes.data[0] & 0x80 ? 0xff : 0;
    for (; bytes.size > sizeof *unscaled; bytes.data++, bytes.size--)
        if ((uint8_t)bytes.data[0] != sign || (bytes.data[1] ^ sign) & 0x80) return false;
    /* The padding after the values allows a load of all 16 bytes. */
    int128 first = int128_of((int64_t)__builtin_bswap64(LOAD(uint64_t, bytes.data)),
                             __builtin_bswap64(LOAD(uint64_t, bytes.data + 8)));
    *unscaled = bytes.size ? first >> 8 * (sizeof first - bytes.size) : 0;
    return true;
}

static bool to_decimals(const struct parquet_type *type, const rdd_column *values, uint32_t count,
                        void *decimals) {
    bool wide = is_wide(type->sql), integer = type->physical < PHYSICAL_BYTE_ARRAY;
    if (integer && !wide) {
        int64_t most = (int64_t)POWERS_OF_TEN[rdd_precision(type->sql)] - 1;
        to_integers(type, values, count, decimals);
        return all_within(decimals, count, -most, most);
    }
    for (size_t i = 0; i < count; i++) {
        int128 unscaled = integer ? integer_in(values, i) : 0;
        if (type->meaning == MEANS_UNSIGNED) unscaled = (uint64_t)unscaled;
        if (!integer && !unscaled_of_bytes(rdd_cell(values, i), &unscaled)) return false;
        if (!decimal_fits(unscaled, type->sql)) return false;
        decimal_store(decimals, i, wide, unscaled);
    }
    return true;
}

static void append_uuid(struct buffer *to, const char *bytes) {
    for (int i = 0; i < 16; i++)
        buffer_printf(to, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", (uint8_t)bytes[i]);
}

static bool to_strings(const struct parquet_type *type, rdd_column *values, uint32_t count,
                       struct converted *memory) {
    if (type->physical == PHYSICAL_BYTE_ARRAY) return true;
    uint32_t *offsets = buffer_reset(&memory->offsets, ((size_t)count + 1) * sizeof *offsets);
    struct buffer *text = &memory->data;
    buffer_reset(text, offsets[0] = 0);
    for (size_t i = 0; i < count; i++) {
        if (type->meaning == MEANS_UUID) append_uuid(text, rdd_cell(values, i).data);
        if (type->meaning == MEANS_TIME &&
            !append_time(text, micros_of(integer_in(values, i), type->ticks_per_second)))
            return false;
        if (text->size > UINT32_MAX) return false;
        offsets[i + 1] = (uint32_t)(type->meaning ? text->size : (i + 1) * values->width);
    }
    *values = (rdd_column){type->meaning ? text->data : values->data, offsets, .ends = offsets + 1};
    return true;
}

static bool widen(rdd_sql_type from, rdd_sql_type to, rdd_column *values, uint32_t count,
                  struct buffer *memory) {
    uint32_t width = column_type(to)->size;
    void *wider = buffer_reset(memory, (size_t)count * width);
    for (size_t i = 0; i < count; i++) {
        if (from == RDD_DATE) {
            ((int64_t *)wider)[i] = rdd__get_i32(values, i) * DAY_MICROS;
            continue;
        }
        int128 unscaled = decimal_in(values, i, from);
        if (to == RDD_DOUBLE) {
            ((double *)wider)[i] = decimal_to_real(unscaled, rdd_scale(from));
            continue;
        }
        int shift = rdd_scale(to) - rdd_scale(from);
        if (magnitude(unscaled) >= (uint128)POWERS_OF_TEN[rdd_precision(to) - shift]) return false;
        decimal_store(wider, i, is_wide(to), unscaled * POWERS_OF_TEN[shift]);
    }
    *values = (rdd_column){.data = wider, .width = width};
    return true;
}

bool parquet_convert(const struct parquet_type *type, rdd_sql_type to, rdd_column *values,
                     uint32_t count, struct converted *memory) {
    if (type->sql == RDD_STRING) return to_strings(type, values, count, memory);
    if (type->sql == RDD_BOOLEAN) return true;
    uint32_t width = column_type(type->sql)->size;
    void *data = buffer_reset(&memory->data, (size_t)count * width);
    bool fits = true;
    switch (rdd_sql_kind(type->sql)) {
    case RDD_BIGINT: to_integers(type, values, count, data); break;
    case RDD_DOUBLE: to_reals(values, count, data); break;
    case RDD_DATE: fits = to_dates(values, count, data); break;
    case RDD_TIMESTAMP: fits = to_timestamps(type, values, count, data); break;
    default: fits = to_decimals(type, values, count, data);
    }
    *values = (rdd_column){.data = data, .width = width};
    return fits && (to == type->sql || widen(type->sql, to, values, count, &memory->widened));
}

void converted_fini(struct converted *memory) {
    buffer_fini(&memory->data);
    buffer_fini(&memory->offsets);
    buffer_fini(&memory->widened);
}
