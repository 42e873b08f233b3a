/* Reads the fields of one event of the log. A field that is missing or out of range reads as zero
 * or empty, so that a damaged log still gives a report. */
#ifndef DRIVER_REPORT_FIELDS_H
#define DRIVER_REPORT_FIELDS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t count_in(const json_t *object, const char *field) {
    json_int_t value = json_integer_value(json_object_get(object, field));
    return value > 0 ? (uint64_t)value : 0;
}

static inline uint32_t id_in(const json_t *object, const char *field) {
    uint64_t value = count_in(object, field);
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

static inline double seconds_in(const json_t *object, const char *field) {
    double value = json_number_value(json_object_get(object, field));
    return value > 0 && value < 1e9 ? value : 0;
}

static inline bool flag_in(const json_t *object, const char *field) {
    return json_is_true(json_object_get(object, field));
}

static inline const char *word_in(const json_t *object, const char *field) {
    const char *word = json_string_value(json_object_get(object, field));
    return word ? word : "";
}

static inline bool word_is(const json_t *object, const char *field, const char *word) {
    return strcmp(word_in(object, field), word) == 0;
}

#endif
