#include "runtime/data/value.h"
#include "storage/formats/arrow.h"

/* ---- Schemas ---- */

static char *format_of(rdd_sql_type type) {
    static const char *const FORMATS[] = {
        [RDD_VOID] = "n",   [RDD_BOOLEAN] = "b", [RDD_BIGINT] = "l",         [RDD_DOUBLE] = "g",
        [RDD_STRING] = "u", [RDD_DATE] = "tdD",  [RDD_TIMESTAMP] = "tsu:UTC"};
    return is_decimal(type) ? xformat("d:%d,%d", rdd_precision(type), rdd_scale(type))
                            : xstrdup(FORMATS[type]);
}

struct schema_memory {
    char *format, *name;
};

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) {
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
        free(schema->children[i]);
    }
    struct schema_memory *memory = schema->private_data;
    free(memory->format);
    free(memory->name);
    free(memory);
    free(schema->children);
    schema->release = NULL;
}

/* Takes over `format`. */
static struct ArrowSchema schema_of(char *format, const char *name) {
    struct schema_memory *memory = xmalloc(sizeof *memory);
    *memory = (struct schema_memory){format, xstrdup(name)};
    return (struct ArrowSchema){format, memory->name, .release = release_schema,
                                .private_data = memory};
}

void arrow_export_schema(const rdd_table_column *columns, uint32_t count, struct ArrowSchema *to) {
    *to = schema_of(xstrdup("+s"), "");
    to->n_children = count;
    to->children = xcalloc(count, sizeof *to->children);
    for (uint32_t i = 0; i < count; i++) {
        struct ArrowSchema field = schema_of(format_of(columns[i].type), columns[i].name);
        field.flags = ARROW_FLAG_NULLABLE;
        to->children[i] = xmemdup(&field, sizeof field);
    }
}

/* ---- Arrays ---- */

enum { MOST_BUFFERS = 3 };

struct array_memory {
    void *owned[MOST_BUFFERS];
    const void *buffers[MOST_BUFFERS];
};

static void release_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
        free(array->children[i]);
    }
    struct array_memory *memory = array->private_data;
    for (size_t i = 0; i < MOST_BUFFERS; i++) free(memory->owned[i]);
    free(memory);
    free(array->children);
    array->release = NULL;
}

static struct ArrowArray array_of(uint32_t length) {
    struct array_memory *memory = xcalloc(1, sizeof *memory);
    return (struct ArrowArray){.length = length,
                               .buffers = memory->buffers,
                               .release = release_array,
                               .private_data = memory};
}

/* Takes over `data`, which may be NULL. */
static void add_buffer(struct ArrowArray *array, void *data) {
    struct array_memory *memory = array->private_data;
    memory->buffers[array->n_buffers] = memory->owned[array->n_buffers] = data;
    array->n_buffers++;
}

/* A bit for each flag, set if the flag is `wanted`. */
static uint8_t *bitmap_of(const uint8_t *flags, uint32_t count, bool wanted) {
    uint8_t *bits = xcalloc(count / 8 + 1, 1);
    for (uint32_t i = 0; i < count; i++)
        bits[i / 8] |= (uint8_t)(((flags[i] != 0) == wanted) << i % 8);
    return bits;
}

static void add_strings(struct ArrowArray *array, const rdd_column *column, uint32_t count) {
    int32_t *offsets = xcalloc((size_t)count + 1, sizeof *offsets);
    char *text = xmalloc(column_bytes(column, count) + PADDING);
    for (uint32_t i = 0; i < count; i++) {
        rdd_bytes cell = rdd_cell(column, i);
        copy_padded(text + offsets[i], cell.data, cell.size);
        offsets[i + 1] = offsets[i] + (int32_t)cell.size;
    }
    add_buffer(array, offsets);
    add_buffer(array, text);
}

static struct ArrowArray export_column(rdd_sql_type type, const rdd_column *column,
                                       uint32_t count) {
    struct ArrowArray array = array_of(count);
    for (uint32_t i = 0; i < count; i++)
        array.null_count += type == RDD_VOID || column_is_null(column, i);
    if (type == RDD_VOID) return array;
    add_buffer(&array, array.null_count ? bitmap_of(column->nulls, count, false) : NULL);
    if (type == RDD_STRING) {
        add_strings(&array, column, count);
    } else if (type == RDD_BOOLEAN) {
        add_buffer(&array, bitmap_of((const uint8_t *)column->data, count, true));
    } else if (is_decimal(type)) {
        int128 *decimals = xcalloc(count, sizeof *decimals);
        for (uint32_t i = 0; i < count; i++) decimals[i] = decimal_in(column, i, type);
        add_buffer(&array, decimals);
    } else {
        add_buffer(&array, xmemdup(column->data, (size_t)count * column->width));
    }
    return array;
}

void arrow_export_batch(const rdd_table_column *columns, const rdd_batch *batch,
                        struct ArrowArray *to) {
    *to = array_of(batch->count);
    add_buffer(to, NULL);
    to->n_children = batch->column_count;
    to->children = xcalloc(batch->column_count, sizeof *to->children);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        struct ArrowArray child = export_column(columns[i].type, &batch->columns[i], batch->count);
        to->children[i] = xmemdup(&child, sizeof child);
    }
}
