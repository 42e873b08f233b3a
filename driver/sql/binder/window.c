/* Window functions, as expressions over the few that the window operator computes. */
#include "driver/sql/binder/analysis.h"

/* Above any real column or total, so that an aggregate's own totals can be told from those of the
 * query that its arguments use. */
enum { FIRST_FRAME_TOTAL = 1 << 30 };

struct edge {
    struct frame_edge edge;
    expression key, limit; /* for EDGE_VALUE */
};

struct frame {
    struct edge start, end;
};

/* One call of a window function while it is bound. */
struct windowing {
    const struct scope *scope;
    const struct syntax *call;
    const struct window_syntax *syntax;
    struct arena *arena;
    struct window window;
    expression *keys;
    struct frame frame;
    expression arguments[3];
};

static const struct frame whole_partition = {.start.edge.kind = EDGE_UNBOUNDED,
                                             .end.edge.kind = EDGE_UNBOUNDED};
static const struct frame up_to_peers = {.start.edge.kind = EDGE_UNBOUNDED,
                                         .end.edge.kind = EDGE_PEERS};

static expression computed(const struct windowing *windowing, struct window_function function,
                           struct frame frame, expression value) {
    struct window window = windowing->window;
    expression *operands = ARENA_ARRAY(windowing->arena, expression, window.key_count + 5);
    memcpy(operands, windowing->keys, window.key_count * sizeof(expression));
    expression *arguments = operands + window.key_count;
    if ((function.has_value = value != NULL)) arguments[function.argument_count++] = value;
    struct edge *edges[] = {&frame.start, &frame.end};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        if (edges[i]->edge.kind != EDGE_VALUE) continue;
        edges[i]->edge.argument = function.argument_count;
        arguments[function.argument_count++] = edges[i]->key;
        arguments[function.argument_count++] = edges[i]->limit;
    }
    function.start = frame.start.edge;
    function.end = frame.end.edge;
    window.function = function;
    return expression_window(windowing->arena, window, operands);
}

/* ---- The window ---- */

static bool bind_keys(struct windowing *windowing) {
    const struct window_syntax *syntax = windowing->syntax;
    uint32_t count = syntax->partition_by.count + syntax->order_by.count;
    uint8_t *flags = ARENA_ARRAY(windowing->arena, uint8_t, count);
    windowing->keys = ARENA_ARRAY(windowing->arena, expression, count);
    windowing->window =
        (struct window){.partition_keys = syntax->partition_by.count, .key_flags = flags};
    if (count > MAX_KEY_COLUMNS / 2)
        return refuse(&windowing->scope->analysis->text, syntax->span,
                      "a window takes at most %d keys", MAX_KEY_COLUMNS / 2);
    const struct syntax_list lists[] = {syntax->partition_by, syntax->order_by};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        syntax_each (key, lists[i]) {
            flags[windowing->window.key_count] = sort_flags(key->flags);
            if (!(windowing->keys[windowing->window.key_count++] =
                      bind_expression(windowing->scope, key)))
                return false;
        }
    }
    return true;
}

static bool is_constant_syntax(const struct syntax *syntax) {
    syntax_each (child, syntax->children)
        if (!is_constant_syntax(child)) return false;
    return syntax->kind != SYNTAX_NAME && !syntax->query && !syntax->window;
}

/* The limit is the key plus or minus the offset, by the rules of those operators. */
static bool bind_value_edge(const struct windowing *windowing, const struct edge_syntax *syntax,
                            struct edge *edge) {
    const struct sql_text *text = &windowing->scope->analysis->text;
    uint32_t last = windowing->window.key_count - 1;
    if (windowing->syntax->order_by.count != 1)
        return refuse(text, syntax->span, "RANGE with an offset needs exactly one key in ORDER BY");
    bool adds = syntax->following != (windowing->window.key_flags[last] & KEY_DESCENDING);
    struct syntax key = *windowing->syntax->order_by.first, offset = *syntax->offset;
    if (windowing->keys[last]->type == RDD_STRING)
        return refuse(text, key.span,
                      "RANGE with an offset needs a key that is a number, a DATE or a TIMESTAMP");
    key.next = &offset;
    struct syntax sum = {SYNTAX_OPERATOR, .span = syntax->span, .name = adds ? "+" : "-",
                         .depth = MAX(key.depth, offset.depth) + 1, .children = {&key, &offset, 2}};
    expression both[] = {windowing->keys[last], bind_expression(windowing->scope, &sum)};
    if (!both[1]) return false;
    if (!is_constant_syntax(&offset) || !unify(windowing->arena, both, 2))
        return refuse(text, syntax->span, "a frame's offset must be a constant that suits its key");
    *edge = (struct edge){{.kind = EDGE_VALUE}, both[0], both[1]};
    return true;
}

static bool bind_edge(const struct windowing *windowing, const struct edge_syntax *syntax,
                      struct edge *edge) {
    struct analysis *analysis = windowing->scope->analysis;
    bool by_rows = windowing->syntax->by_rows;
    *edge = (struct edge){.edge.kind = syntax->unbounded ? EDGE_UNBOUNDED
                                       : by_rows         ? EDGE_ROWS
                                                         : EDGE_PEERS};
    if (!syntax->offset) return true;
    if (!by_rows) return bind_value_edge(windowing, syntax, edge);
    if (!bind_integer(analysis, syntax->offset, "a frame", &edge->edge.offset)) return false;
    edge->edge.offset = MAX(edge->edge.offset, -INT64_MAX) * (syntax->following ? 1 : -1);
    return true;
}

static bool bind_frame(struct windowing *windowing) {
    const struct window_syntax *syntax = windowing->syntax;
    const struct sql_text *text = &windowing->scope->analysis->text;
    struct frame *frame = &windowing->frame;
    *frame = syntax->order_by.count ? up_to_peers : whole_partition;
    if (!syntax->has_frame) return true;
    if (!bind_edge(windowing, &syntax->start, &frame->start) ||
        !bind_edge(windowing, &syntax->end, &frame->end))
        return false;
    bool backwards = (syntax->start.unbounded && syntax->start.following) ||
                     (syntax->end.unbounded && !syntax->end.following) ||
                     (frame->start.edge.kind == EDGE_ROWS && frame->end.edge.kind == EDGE_ROWS &&
                      frame->start.edge.offset > frame->end.edge.offset);
    return !backwards || refuse(text, span_over(syntax->start.span, syntax->end.span),
                                "this frame ends before it starts");
}

static const struct window_syntax *resolved(const struct scope *scope,
                                            const struct window_syntax *window) {
    if (!window->reference) return window;
    const struct syntax *found = NULL;
    syntax_each (defined, *scope->windows) {
        if (!same_name(defined->name, window->reference)) continue;
        if (found)
            return refuse(&scope->analysis->text, defined->span,
                          "this defines the window %.100s again", defined->name);
        found = defined;
    }
    if (found && !found->window->reference) return found->window;
    return refuse(&scope->analysis->text, window->span,
                  "there is no window %.100s; define it in a WINDOW clause", window->reference);
}

/* ---- The functions. Each gives NULL after an error ---- */

static expression integer(const struct windowing *windowing, int64_t value) {
    return expression_constant(windowing->arena, rdd_bigint(value));
}

static expression ranking(const struct windowing *windowing, enum window_kind kind) {
    return computed(windowing, (struct window_function){.kind = kind}, whole_partition, NULL);
}

static expression count_in(const struct windowing *windowing, struct frame frame,
                           expression value) {
    struct window_function count = {
        .kind = WINDOW_TOTAL, .total = TOTAL_COUNT, .skips_nulls = value != NULL};
    return computed(windowing, count, frame, value);
}

static expression row_number(const struct windowing *windowing) {
    return ranking(windowing, WINDOW_ROW_NUMBER);
}
static expression rank(const struct windowing *windowing) {
    return ranking(windowing, WINDOW_RANK);
}
static expression dense_rank(const struct windowing *windowing) {
    return ranking(windowing, WINDOW_DENSE_RANK);
}

static expression ratio(struct arena *arena, expression part, expression whole) {
    return CALL(arena, "/", expression_cast(arena, part, RDD_DOUBLE, false),
                expression_cast(arena, whole, RDD_DOUBLE, false));
}

static expression percent_rank(const struct windowing *windowing) {
    struct arena *arena = windowing->arena;
    expression one = integer(windowing, 1), rows = count_in(windowing, whole_partition, NULL);
    return ratio(arena, CALL(arena, "-", rank(windowing), one),
                 CALL(arena, "if", CALL(arena, ">", rows, one), CALL(arena, "-", rows, one), one));
}

static expression cume_dist(const struct windowing *windowing) {
    return ratio(windowing->arena, count_in(windowing, up_to_peers, NULL),
                 count_in(windowing, whole_partition, NULL));
}

/* The argument numbered `index`, which must be a constant of at least `least`. */
static bool integer_argument(const struct windowing *windowing, uint32_t index, int64_t least,
                             int64_t *result) {
    expression given = windowing->arguments[index];
    if (!given) return true;
    *result = given->value.bigint;
    if (given->value.type == RDD_BIGINT && *result >= least) return true;
    return refuse(&windowing->scope->analysis->text, windowing->call->span,
                  "%s needs a constant %sinteger here", windowing->call->name,
                  least > 0 ? "positive " : "");
}

/* Each tile has rows / tiles rows, and the first rows % tiles have one more. */
static expression ntile(const struct windowing *windowing) {
    struct arena *arena = windowing->arena;
    int64_t count = 1;
    if (!integer_argument(windowing, 0, 1, &count)) return NULL;
    expression one = integer(windowing, 1), tiles = integer(windowing, count);
    expression rows = count_in(windowing, whole_partition, NULL),
               before = CALL(arena, "-", row_number(windowing), one);
    expression size = CALL(arena, "div", rows, tiles), larger = CALL(arena, "%", rows, tiles);
    expression early = CALL(arena, "div", before, CALL(arena, "+", size, one));
    expression late = CALL(arena, "div", CALL(arena, "-", before, larger), size);
    return CALL(arena, "+", CALL(arena, "if", CALL(arena, "<", early, larger), early, late), one);
}

static expression picked(const struct windowing *windowing, expression value, struct frame frame,
                         int64_t place, bool skips_nulls) {
    struct window_function nth = {.kind = WINDOW_NTH, .place = place, .skips_nulls = skips_nulls};
    return computed(windowing, nth, frame, value);
}

static bool ignores_nulls(const struct windowing *windowing) {
    return windowing->call->flags & SYNTAX_IGNORE_NULLS;
}

/* The value so many rows on, which is the last of that many in the frame of all later rows. */
static expression shifted(const struct windowing *windowing, int64_t direction) {
    struct arena *arena = windowing->arena;
    int64_t offset = 1;
    if (!integer_argument(windowing, 1, -INT64_MAX, &offset)) return NULL;
    expression fallback = windowing->arguments[2], both[] = {windowing->arguments[0], fallback};
    if (fallback && !unify(arena, both, 2))
        return refuse_arguments(windowing->scope->analysis, windowing->call, windowing->arguments);
    if (!offset) return both[0];
    offset *= direction;
    struct frame frame = whole_partition;
    (offset > 0 ? &frame.start : &frame.end)->edge =
        (struct frame_edge){offset > 0 ? 1 : -1, .kind = EDGE_ROWS};
    if (!ignores_nulls(windowing))
        (offset > 0 ? &frame.end : &frame.start)->edge =
            (struct frame_edge){offset, .kind = EDGE_ROWS};
    expression value = picked(windowing, both[0], frame, offset, ignores_nulls(windowing));
    if (!fallback) return value;
    expression rows = count_in(windowing, frame, ignores_nulls(windowing) ? both[0] : NULL);
    return CALL(arena, "if", CALL(arena, ">=", rows, integer(windowing, llabs(offset))), value,
                both[1]);
}

static expression lag(const struct windowing *windowing) { return shifted(windowing, -1); }
static expression lead(const struct windowing *windowing) { return shifted(windowing, 1); }

/* A second argument of true is another way to write IGNORE NULLS. */
static expression at_frame_end(const struct windowing *windowing, int64_t place) {
    expression option = windowing->arguments[1];
    if (option && option->value.type != RDD_BOOLEAN)
        return refuse_arguments(windowing->scope->analysis, windowing->call, windowing->arguments);
    return picked(windowing, windowing->arguments[0], windowing->frame, place,
                  ignores_nulls(windowing) || (option && option->value.boolean));
}

static expression first_value(const struct windowing *windowing) {
    return at_frame_end(windowing, 1);
}
static expression last_value(const struct windowing *windowing) {
    return at_frame_end(windowing, -1);
}

static expression nth_value(const struct windowing *windowing) {
    int64_t place = 1;
    if (!integer_argument(windowing, 1, 1, &place)) return NULL;
    return picked(windowing, windowing->arguments[0], windowing->frame, place,
                  ignores_nulls(windowing));
}

static const struct named_function {
    const char *name;
    expression (*bind)(const struct windowing *windowing);
    uint32_t least, most; /* arguments */
    bool needs_order;
} functions[] = {{"row_number", row_number, 0, 0, true},
                 {"rank", rank, 0, 0, true},
                 {"dense_rank", dense_rank, 0, 0, true},
                 {"percent_rank", percent_rank, 0, 0, true},
                 {"cume_dist", cume_dist, 0, 0, true},
                 {"ntile", ntile, 1, 1, true},
                 {"lag", lag, 1, 3, true},
                 {"lead", lead, 1, 3, true},
                 {"nth_value", nth_value, 2, 2, true},
                 {"first_value", first_value, 1, 2, false},
                 {"first", first_value, 1, 2, false},
                 {"any_value", first_value, 1, 2, false},
                 {"last_value", last_value, 1, 2, false},
                 {"last", last_value, 1, 2, false}};

static const struct named_function *function_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (same_name(name, functions[i].name)) return &functions[i];
    return NULL;
}

bool is_window_call(const struct syntax *call) {
    const struct named_function *function = function_named(call->name);
    return call->window || (function && function->needs_order);
}

static expression bind_named(struct windowing *windowing, const struct named_function *function) {
    const struct syntax *call = windowing->call;
    const struct sql_text *text = &windowing->scope->analysis->text;
    if (call->children.count < function->least || call->children.count > function->most)
        return refuse(text, call->span, "%s does not take %u arguments", call->name,
                      call->children.count);
    if (function->needs_order && !windowing->syntax->order_by.count)
        return refuse(text, call->span, "%s needs a window with ORDER BY", call->name);
    if (call->filter)
        return refuse(text, call->span, "FILTER is not supported for %s in a window", call->name);
    uint32_t count = 0;
    syntax_each (argument, call->children)
        if (!(windowing->arguments[count++] = bind_expression(windowing->scope, argument)))
            return NULL;
    return function->bind(windowing);
}

/* ---- Aggregates over a frame ---- */

struct framing {
    const struct windowing *windowing;
    const struct aggregation *aggregation;
};

static expression total_over_frame(expression part, void *state) {
    const struct framing *framing = state;
    if (part->kind != EXPRESSION_COLUMN || part->first_column < FIRST_FRAME_TOTAL) return part;
    const struct wanted_total *total =
        &framing->aggregation->totals.items[part->first_column - FIRST_FRAME_TOTAL];
    if (total->distinct) return NULL;
    struct window_function function = {
        .kind = WINDOW_TOTAL, .total = total->kind, .skips_nulls = total->argument != NULL};
    const struct windowing *windowing = framing->windowing;
    if (!total->percentile.kind)
        return computed(windowing, function, windowing->frame, total->argument);
    if (windowing->frame.start.edge.kind != EDGE_UNBOUNDED ||
        windowing->frame.end.edge.kind != EDGE_UNBOUNDED)
        return refuse(&windowing->scope->analysis->text, windowing->call->span,
                      "%s is supported only over a whole partition, with no ORDER BY or frame",
                      windowing->call->name);
    return computed(windowing, function, windowing->frame,
                    percentile_in_one_row(windowing->arena, total, windowing->keys,
                                          windowing->window.partition_keys));
}

/* Binds it as in a query of its own, then makes each total that it needs a window function. */
static expression bind_over_frame(const struct windowing *windowing) {
    struct aggregation aggregation = {.input_count = FIRST_FRAME_TOTAL,
                                      .enclosing = windowing->scope->aggregation};
    struct scope scope = *windowing->scope;
    scope.aggregation = &aggregation;
    expression value = bind_aggregate(&scope, windowing->call);
    if (value)
        value = expression_rewrite(windowing->arena, value, total_over_frame,
                                   &(struct framing){windowing, &aggregation});
    array_fini(&aggregation.totals);
    return value ? value
                 : refuse(&scope.analysis->text, windowing->call->span,
                          "DISTINCT is not supported in a window");
}

expression bind_window(const struct scope *scope, const struct syntax *call) {
    const struct sql_text *text = &scope->analysis->text;
    const struct named_function *function = function_named(call->name);
    if (!call->window)
        return refuse(text, call->span, "%s needs OVER and a window after it", call->name);
    if (!scope->windows)
        return refuse(text, call->span,
                      "a window function cannot be used in %s; compute it in a subquery",
                      scope->clause);
    if (!function && !is_aggregate(call->name))
        return refuse(text, call->span, "%.100s is not supported as a window function", call->name);
    /* A name in a window means a column before it means an item of the select list. */
    struct scope inside = *scope;
    inside.priority = COLUMNS_FIRST;
    struct windowing windowing = {&inside, call, resolved(scope, call->window),
                                  .arena = text->arena};
    if (!windowing.syntax || !bind_keys(&windowing) || !bind_frame(&windowing)) return NULL;
    return function ? bind_named(&windowing, function) : bind_over_frame(&windowing);
}
