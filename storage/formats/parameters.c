#include "storage/formats/parameters.h"

#include <inttypes.h>

void write_aligned(struct buffer *to, rdd_bytes bytes) {
    static const char zeros[8];
    write_bytes(to, bytes);
    buffer_append(to, zeros, 8 - bytes.size % 8);
}

rdd_bytes read_aligned(struct reader *from) {
    rdd_bytes bytes = read_bytes(from);
    read_span(from, 8 - bytes.size % 8);
    return bytes;
}

void scan_plan_encode(const struct scan_plan *plan, struct buffer *to) {
    write_u64(to, plan->format);
    write_aligned(to, plan->settings);
    write_aligned(to, plan->files);
    write_aligned(to, plan->table);
    write_aligned(to, plan->survey_starts);
    write_aligned(to, rdd_text(plan->base));
    write_aligned(to, rdd_text(plan->path));
}

struct scan_plan scan_plan_decode(rdd_bytes encoded) {
    struct reader from = {.rest = encoded};
    struct scan_plan plan = {.format = (enum format_id)read_u64(&from)};
    plan.settings = read_aligned(&from);
    plan.files = read_aligned(&from);
    plan.table = read_aligned(&from);
    plan.survey_starts = read_aligned(&from);
    plan.base = read_aligned(&from).data;
    plan.path = read_aligned(&from).data;
    return plan;
}

static void write_value(struct buffer *to, rdd_value value) {
    char spare[VALUE_TEXT_SIZE];
    write_u64(to, value.type);
    write_aligned(to, value_text(&value, spare));
}

static rdd_value read_value(struct reader *from) {
    rdd_sql_type type = (rdd_sql_type)read_u64(from);
    rdd_value value = {0};
    return parse_value(read_aligned(from), type, &value) ? value : rdd_null();
}

void table_request_encode(const struct table_request *request, struct buffer *to) {
    write_u32(to, request->column_count);
    write_u32(to, request->stored_count);
    for (uint32_t i = 0; i < request->column_count; i++) {
        write_u64(to, request->columns[i].type);
        write_aligned(to, rdd_text(request->columns[i].name));
    }
    write_u32(to, request->output_count);
    write_u32(to, request->bounds_count);
    write_aligned(to, (rdd_bytes){(const char *)request->outputs,
                                  request->output_count * sizeof *request->outputs});
    for (uint32_t i = 0; i < request->bounds_count; i++) {
        const struct column_bounds *bounds = &request->bounds[i];
        write_u32(to, bounds->column);
        write_u32(to, bounds->among_count);
        write_value(to, bounds->low);
        write_value(to, bounds->high);
        for (uint32_t k = 0; k < bounds->among_count; k++) write_value(to, bounds->among[k]);
    }
}

static struct column_bounds read_bounds(struct reader *from, struct arena *arena) {
    struct column_bounds bounds = {.column = read_u32(from)};
    bounds.among_count = read_u32(from);
    bounds.low = read_value(from);
    bounds.high = read_value(from);
    rdd_value *among = ARENA_ARRAY(arena, rdd_value, bounds.among_count);
    for (uint32_t i = 0; i < bounds.among_count; i++) among[i] = read_value(from);
    bounds.among = among;
    return bounds;
}

struct table_request table_request_decode(rdd_bytes encoded, struct arena *arena) {
    struct reader from = {.rest = encoded};
    struct table_request request = {.column_count = read_u32(&from)};
    request.stored_count = read_u32(&from);
    rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, request.column_count);
    for (uint32_t i = 0; i < request.column_count; i++) {
        columns[i].type = (rdd_sql_type)read_u64(&from);
        columns[i].name = read_aligned(&from).data;
    }
    request.output_count = read_u32(&from);
    request.bounds_count = read_u32(&from);
    request.outputs = (const void *)read_aligned(&from).data;
    struct column_bounds *bounds = ARENA_ARRAY(arena, struct column_bounds, request.bounds_count);
    for (uint32_t i = 0; i < request.bounds_count; i++) bounds[i] = read_bounds(&from, arena);
    request.columns = columns;
    request.bounds = bounds;
    return request;
}

void save_plan_encode(const struct save_plan *plan, struct buffer *to) {
    write_u32(to, plan->format);
    write_u32(to, plan->compression);
    write_u32(to, plan->codec);
    write_u32(to, plan->key_count);
    write_u64(to, plan->one_file);
    write_aligned(to, plan->settings);
    write_aligned(to, plan->table);
    write_aligned(to, rdd_text(plan->target));
    write_aligned(to, rdd_text(plan->attempts));
}

struct save_plan save_plan_decode(rdd_bytes encoded) {
    struct reader from = {.rest = encoded};
    struct save_plan plan = {.format = (enum format_id)read_u32(&from)};
    plan.compression = (enum compression)read_u32(&from);
    plan.codec = read_u32(&from);
    plan.key_count = read_u32(&from);
    plan.one_file = read_u64(&from);
    plan.settings = read_aligned(&from);
    plan.table = read_aligned(&from);
    plan.target = read_aligned(&from).data;
    plan.attempts = read_aligned(&from).data;
    return plan;
}

char *attempt_path(const char *attempts, const struct saved_part *part) {
    return xformat("%s/%" PRIu64 "-%u", attempts, part->attempt, part->index);
}
