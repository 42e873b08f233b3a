#include "driver/sql/user_functions.h"

#include "driver/api/errors.h"
#include "driver/api/functions.h"
#include "driver/sql/catalog.h"

/* ---- Calls. One has two operands: a constant that stands for the function, and its arguments in a
 * chain. ---- */

/* The id keeps digests apart, should a later function get the address of one that was freed. */
struct function_reference {
    const struct user_function *function;
    uint64_t id;
};

const struct user_function *user_function_of(expression value) {
    if (!is_call_of(value, "user function")) return NULL;
    struct function_reference reference;
    memcpy(&reference, value->arguments[0]->value.string.data, sizeof reference);
    return reference.function;
}

const struct user_function *user_function_within(expression value) {
    const struct user_function *found = user_function_of(value);
    for (uint32_t i = 0; !found && i < value->argument_count; i++)
        found = user_function_within(value->arguments[i]);
    return found;
}

void user_call_arguments(expression call, expression_list *arguments) {
    expression rest = call->arguments[1];
    for (; is_call_of(rest, "more arguments"); rest = rest->arguments[1])
        array_push(arguments, rest->arguments[0]);
    array_push(arguments, rest);
}

/* Arguments get the casts that need not be written: those that widen, and those from text. */
static expression as_argument(struct arena *arena, expression value, rdd_sql_type type) {
    rdd_sql_type common = value->type;
    bool widens = widen_type(&common, type) && rdd_sql_kind(common) == rdd_sql_kind(type);
    return widens || type == RDD_STRING ? expression_cast(arena, value, type, false) : NULL;
}

expression expression_user_call(struct arena *arena, const struct user_function *function,
                                const expression *arguments, uint32_t count) {
    if (count != function->arity) return NULL;
    expression chain = as_argument(arena, arguments[count - 1], function->types[count - 1]);
    for (uint32_t i = count - 1; i-- > 0;) {
        expression link[] = {as_argument(arena, arguments[i], function->types[i]), chain};
        chain = expression_apply(arena, operation_named("more arguments"), RDD_VOID, link, false);
    }
    struct function_reference reference = {function, function->id};
    rdd_bytes bytes = {arena_copy(arena, &reference, sizeof reference), sizeof reference};
    expression operands[] = {expression_constant(arena, (rdd_value){RDD_STRING, .string = bytes}),
                             chain};
    return expression_checked(arena, expression_apply(arena, operation_named("user function"),
                                                      function->types[count], operands, false));
}

/* ---- The registry ---- */

void function_registry_init(struct function_registry *registry) {
    *registry = (struct function_registry){0};
    pthread_mutex_init(&registry->lock, NULL);
}

void function_registry_fini(struct function_registry *registry) {
    array_each (function, &registry->functions) workspace_release((*function)->workspace);
    array_fini(&registry->functions);
    pthread_mutex_destroy(&registry->lock);
}

/* The count of functions if none has that name. Needs the lock. */
static size_t place_of(const struct function_registry *registry, const char *name) {
    size_t at = 0;
    while (at < registry->functions.count && !same_name(registry->functions.items[at]->name, name))
        at++;
    return at;
}

const struct user_function *function_registry_find(struct function_registry *registry,
                                                   const char *name, struct workspace *borrower) {
    pthread_mutex_lock(&registry->lock);
    size_t at = place_of(registry, name);
    const struct user_function *found =
        at < registry->functions.count ? registry->functions.items[at] : NULL;
    if (found) workspace_borrow(borrower, found->workspace);
    pthread_mutex_unlock(&registry->lock);
    return found;
}

static void registry_add(struct function_registry *registry, struct user_function *function) {
    struct workspace *replaced = NULL;
    pthread_mutex_lock(&registry->lock);
    function->id = ++registry->last_id;
    size_t at = place_of(registry, function->name);
    if (at == registry->functions.count)
        array_push(&registry->functions, function);
    else
        replaced = registry->functions.items[at]->workspace;
    registry->functions.items[at] = function;
    pthread_mutex_unlock(&registry->lock);
    workspace_release(replaced);
}

/* ---- Registering ---- */

/* `declared` is RDD_VOID if the signature gives no type for this column. */
static bool type_for(const rdd_type *column, rdd_sql_type declared, rdd_sql_type *type,
                     struct error *error) {
    *type = declared ? declared : sql_type_of(column);
    rdd_type plain = *column;
    plain.optional = true;
    if (*type && (declared || *type != RDD_DATE) && type_equal(&plain, column_type(*type)))
        return true;
    if (declared)
        return fail(error, "a %s is held as %s, not as %s", rdd_sql_type_name(declared),
                    type_name(column_type(declared)).text, type_name(column).text);
    return fail(error, "%s is not boolean, i64, f64 or bytes, and the signature gives it no type",
                type_name(column).text);
}

static bool find_types(struct user_function *function, const char *signature, struct error *error) {
    struct arena *arena = &function->workspace->arena;
    const rdd_code *code = function->fn.code;
    if (!code || code->role != RDD_ROLE_MAP || !type_list_length(code->in) ||
        type_list_length(code->out) != 1)
        return fail(error, "it must be an RDD_MAP or RDD_MAP_BATCH that emits one column");
    uint32_t arity = function->arity = type_list_length(code->in);
    struct syntax_list list = {0};
    if (signature && !parse_fragment(&(struct sql_text){rdd_text(signature), arena, error},
                                     FRAGMENT_COLUMNS, &list))
        return false;
    if (signature && list.count != arity + 1)
        return fail(error, "the signature must name its %u arguments and then its result", arity);
    rdd_sql_type *types = ARENA_ARRAY(arena, rdd_sql_type, arity + 1);
    function->types = types;
    const struct syntax *named = list.first;
    for (uint32_t i = 0; i <= arity; i++, named = named ? named->next : NULL)
        if (!type_for(i < arity ? code->in[i] : code->out[0], named ? named->type : RDD_VOID,
                      &types[i], error))
            return false;
    return true;
}

static void release_broadcast(void *handle) { handle_release(handle); }

/* Copies the environment, and keeps the broadcasts. */
static struct user_function *user_function_new(const char *name, rdd_fn fn) {
    struct workspace *workspace = workspace_new();
    struct user_function *function = ARENA_ARRAY(&workspace->arena, struct user_function, 1);
    fn.env = arena_copy(&workspace->arena, fn.env, fn.env_size);
    for (uint32_t i = 0; i < MIN(fn.broadcast_count, RDD_MAX_BROADCASTS); i++)
        workspace_own(workspace, release_broadcast, handle_retain(fn.broadcasts[i]->handle));
    *function = (struct user_function){arena_format(&workspace->arena, "%s", name), .fn = fn,
                                       .workspace = workspace};
    return function;
}

bool rdd_register_function(rdd_context *context, const char *name, rdd_fn fn,
                           const char *signature) {
    if (!name || !*name) return context_fail(context, "register_function needs a name");
    struct catalog *catalog = context_catalog(context);
    struct user_function *function = user_function_new(name, fn);
    struct error error = {0};
    if (is_aggregate(name) || is_window_call(&(struct syntax){.name = name}))
        error_set(&error, "that is the name of an aggregate or a window function");
    if (error_is_set(&error) || !find_types(function, signature, &error)) {
        workspace_release(function->workspace);
        return context_fail(context, "cannot register %.100s: %s", name, error.message);
    }
    registry_add(&catalog->functions, function);
    pthread_mutex_lock(&catalog->lock);
    catalog->version++; /* Views made from SQL now use the new function. */
    pthread_mutex_unlock(&catalog->lock);
    return true;
}
