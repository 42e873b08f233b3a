#include "runtime/data/schema.h"

#include <stdio.h>

static const char *const KIND_NAMES[] = {"i8",  "i16", "i32", "i64",     "u8",   "u16",   "u32",
                                         "u64", "f32", "f64", "boolean", "char", "struct"};

/* These walks recurse only as deep as the program's structs are nested. */
/* NOLINTBEGIN(misc-no-recursion) */
static bool layout_equal(const rdd_layout *a, const rdd_layout *b) {
    if (a == b) return true;
    if (!a || !b || a->field_count != b->field_count || strcmp(a->name, b->name) != 0) return false;
    for (uint32_t i = 0; i < a->field_count; i++) {
        const rdd_field *left = &a->fields[i];
        const rdd_field *right = &b->fields[i];
        if (left->size != right->size || strcmp(left->name, right->name) != 0) return false;
        if (!type_equal(left->type, right->type)) return false;
    }
    return true;
}

bool type_equal(const rdd_type *a, const rdd_type *b) {
    return a->kind == b->kind && a->size == b->size && a->depth == b->depth &&
           a->optional == b->optional && layout_equal(a->layout, b->layout);
}

static void type_signature(const rdd_type *type, struct buffer *text) {
    buffer_printf(text, "%s", type_name(type).text);
    if (!type->layout) return;
    for (uint32_t i = 0; i < type->layout->field_count; i++) {
        const rdd_field *field = &type->layout->fields[i];
        buffer_printf(text, i ? ", " : " {");
        type_signature(field->type, text);
        buffer_printf(text, " %s", field->name);
        if (field->size != field->type->size)
            buffer_printf(text, "[%u]", field->size / field->type->size);
        buffer_printf(text, " @%u", field->offset);
    }
    buffer_printf(text, "}");
}

static int each_leaf(const rdd_type *type, size_t offset, size_t count, leaf_visitor *visit,
                     void *state) {
    if (type->kind != RDD_KIND_STRUCT) return visit(type->kind, type->size, offset, count, state);
    if (!type->layout) return visit(RDD_KIND_CHAR, 1, offset, count * type->size, state);
    for (size_t item = 0; item < count; item++, offset += type->size) {
        for (uint32_t i = 0; i < type->layout->field_count; i++) {
            const rdd_field *field = &type->layout->fields[i];
            int result = each_leaf(field->type, offset + field->offset,
                                   field->size / field->type->size, visit, state);
            if (result) return result;
        }
    }
    return 0;
}
/* NOLINTEND(misc-no-recursion) */

int type_each_leaf(const rdd_type *type, leaf_visitor *visit, void *state) {
    return each_leaf(type, 0, 1, visit, state);
}

bool schema_equal(struct schema a, struct schema b) {
    if (a.count != b.count) return false;
    for (uint32_t i = 0; i < a.count; i++)
        if (!type_equal(&a.types[i], &b.types[i])) return false;
    return true;
}

static void name_append(struct type_name *name, const char *text) {
    size_t used = strlen(name->text);
    snprintf(name->text + used, sizeof name->text - used, "%s", text);
}

struct type_name type_name(const rdd_type *type) {
    struct type_name name = {""};
    if (type->kind == RDD_KIND_CHAR && type->depth > 0) {
        name_append(&name, "bytes");
    } else {
        name_append(&name, type->layout ? type->layout->name : KIND_NAMES[type->kind]);
        if (type->depth > 0) name_append(&name, "_array");
    }
    for (unsigned depth = 1; depth < type->depth; depth++) name_append(&name, "_list");
    if (type->optional) name_append(&name, "_opt");
    return name;
}

struct type_name schema_name(struct schema schema) {
    struct type_name name = {"("};
    for (uint32_t i = 0; i < schema.count; i++) {
        if (i) name_append(&name, ", ");
        name_append(&name, type_name(&schema.types[i]).text);
    }
    name_append(&name, ")");
    return name;
}

void schema_signature(struct schema schema, struct buffer *text) {
    buffer_printf(text, "(");
    for (uint32_t i = 0; i < schema.count; i++) {
        if (i) buffer_printf(text, ", ");
        type_signature(&schema.types[i], text);
    }
    buffer_printf(text, ")");
}
