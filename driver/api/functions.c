#include "driver/api/functions.h"

rdd_fn rdd_with(rdd_fn fn, const void *env, size_t size) {
    fn.env = env;
    fn.env_size = size;
    return fn;
}

rdd_fn rdd_with_hooks(rdd_fn fn, rdd_hooks hooks) {
    fn.hooks = hooks;
    return fn;
}

/* A broadcast past the limit is only counted, so that the call that takes `fn` can refuse it. */
rdd_fn rdd_with_broadcast(rdd_fn fn, rdd_broadcast *broadcast) {
    if (fn.broadcast_count < RDD_MAX_BROADCASTS) fn.broadcasts[fn.broadcast_count] = broadcast;
    fn.broadcast_count++;
    return fn;
}

rdd_fn rdd__builtin(rdd_role role) {
    static const rdd_code CODES[] = {{.name = "RDD_SUM", .role = RDD_ROLE_SUM},
                                     {.name = "RDD_MIN", .role = RDD_ROLE_MIN},
                                     {.name = "RDD_MAX", .role = RDD_ROLE_MAX}};
    return (rdd_fn){.code = &CODES[role - RDD_ROLE_SUM]};
}

void columns_add(struct columns *columns, struct schema schema) {
    for (uint32_t i = 0; i < schema.count; i++) array_push(&columns->list, schema.types[i]);
}

void columns_add_listed(struct columns *columns, const rdd_type *const *types) {
    for (; types && *types; types++) array_push(&columns->list, **types);
}

static struct type_name listed_name(const rdd_type *const *types) {
    struct columns columns = {0};
    columns_add_listed(&columns, types);
    struct type_name name = schema_name(columns_schema(&columns));
    array_fini(&columns.list);
    return name;
}

/* A function may take as optional a value that is never absent. */
static bool accepts(const rdd_type *const *types, struct schema given) {
    uint32_t count = 0;
    for (; types && types[count]; count++) {
        if (count == given.count) return false;
        rdd_type type = given.types[count];
        type.optional |= types[count]->optional;
        if (!type_equal(types[count], &type)) return false;
    }
    return count == given.count;
}

static const char *macro_for(const struct signature *signature) {
    switch (signature->role) {
    case RDD_ROLE_MAP: return signature->emits ? "RDD_MAP" : "RDD_FOREACH";
    case RDD_ROLE_FILTER: return "RDD_FILTER";
    case RDD_ROLE_COMPARE: return "RDD_COMPARE";
    case RDD_ROLE_PARTITIONER: return "RDD_PARTITIONER";
    case RDD_ROLE_GROUP: return "RDD_GROUP";
    case RDD_ROLE_STREAM:
        if (signature->second.count) return "RDD_ZIP";
        if (!signature->in.count) return "RDD_GENERATE";
        return signature->emits ? "RDD_PARTITION" : "RDD_FOREACH_PARTITION";
    default: return "RDD_REDUCE or RDD_AGGREGATE";
    }
}

static bool has_form(const rdd_code *code, const struct signature *signature) {
    if (!code || code->role != signature->role || !code->out != !signature->emits) return false;
    return code->role != RDD_ROLE_STREAM ||
           (!code->in == !signature->in.count && !code->second == !signature->second.count);
}

bool function_fits(rdd_fn fn, const struct signature *signature, struct error *error) {
    const rdd_code *code = fn.code;
    if (!has_form(code, signature))
        return fail(error, "%s needs a function defined with %s, and %s is not", signature->call,
                    macro_for(signature), code ? code->name : "an empty rdd_fn");
    bool first_fits = !code->in || accepts(code->in, signature->in);
    if (first_fits && accepts(code->second, signature->second)) return true;
    return fail(error, "%s: %s takes %s, but would be given %s", signature->call, code->name,
                listed_name(first_fits ? code->second : code->in).text,
                schema_name(first_fits ? signature->second : signature->in).text);
}

rdd *refuse_function(rdd *source, rdd_fn fn, const struct signature *signature) {
    struct error error;
    if (source->error) return handle_retain(source);
    return function_fits(fn, signature, &error)
               ? NULL
               : handle_error(source->context, "%s", error.message);
}

static int find_non_number(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    (void)size, (void)offset, (void)count, (void)state;
    return kind > RDD_KIND_F64;
}

static bool builtin_fits(const rdd_code *code, struct schema totals, struct schema values) {
    for (const rdd_type *type = totals.types; type < totals.types + totals.count; type++) {
        if (type->optional) return false;
        if (code->role == RDD_ROLE_SUM &&
            (type->depth > 1 || type_each_leaf(type, find_non_number, NULL)))
            return false;
    }
    return schema_equal(totals, values);
}

rdd *refuse_fold(rdd *source, const char *call, rdd_fn fn, struct schema totals,
                 struct schema values) {
    if (!source->error && fn.code && !fn.code->run) {
        if (builtin_fits(fn.code, totals, values)) return NULL;
        return handle_error(source->context, "%s: %s cannot combine %s into %s", call,
                            fn.code->name, schema_name(values).text, schema_name(totals).text);
    }
    struct signature signature = {.call = call, .role = RDD_ROLE_FOLD, .in = values, .emits = true};
    rdd *refusal = refuse_function(source, fn, &signature);
    if (refusal || !fn.code || accepts(fn.code->out, totals)) return refusal;
    return handle_error(source->context, "%s: %s keeps a total of %s, but would be given %s", call,
                        fn.code->name, listed_name(fn.code->out).text, schema_name(totals).text);
}

rdd *refuse_unless_pairs(rdd *source, const char *call) {
    if (source->error) return handle_retain(source);
    if (source->schema.count >= 2) return NULL;
    return handle_error(source->context, "%s needs keys with values, but the records are %s", call,
                        schema_name(source->schema).text);
}

rdd *refuse_unlike(rdd *left, rdd *right, const char *call, uint32_t count) {
    if (left->error || right->error) return handle_retain(left->error ? left : right);
    bool alike = count <= MIN(left->schema.count, right->schema.count);
    for (uint32_t i = 0; alike && i < count; i++) {
        rdd_type type = left->schema.types[i];
        type.optional = right->schema.types[i].optional;
        alike = type_equal(&type, &right->schema.types[i]);
    }
    if (alike) return NULL;
    return handle_error(left->context, "%s cannot match records of %s with records of %s", call,
                        schema_name(left->schema).text, schema_name(right->schema).text);
}

rdd_bytes ref_value(rdd_ref ref, size_t index) {
    const rdd_type *type = ref.type;
    const char *data = ref.data;
    if (ref.count != RDD__VALUES) return (rdd_bytes){data, ref.count * type->size};
    if (type_is_fixed(type)) return (rdd_bytes){data + index * type->size, type->size};
    /* Bytes, arrays and lists are each a pointer and a count. */
    rdd_bytes value = {0};
    if (!type->optional) memcpy(&value, data + index * sizeof value, sizeof value);
    if (type->depth == 1) value.size *= type->size;
    return value;
}

void ref_to_record(rdd_ref ref, struct builder *record) {
    builder_init(record, (struct schema){ref.type, 1}, NULL);
    rdd_bytes value = ref_value(ref, 0);
    builder_add_cells(record, &value);
}
