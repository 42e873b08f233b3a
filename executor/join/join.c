/* Hash join: holds the right side, and streams the left past it. A right side that outgrows its
 * working_memory is spilled, with the left, and joined bucket by bucket. One that no split shrinks
 * is held a piece at a time, and the left bucket is replayed for each piece. */
#include "executor/aggregate/table.h"
#include "executor/blocks/blocks.h"
#include "executor/shuffle/spill.h"
#include "runtime/plan/parameters.h"

struct join {
    const struct step *step;
    enum join_kind kind;
    uint32_t key_columns;
    struct schema left, right;
    bool keeps_unmatched_left, keeps_unmatched_right, pairs;
    struct builder output;
};

struct pass {
    struct sink build, probe;
    struct join *join;
    struct bucket left;
    unsigned level;
    struct spill *spill;

    struct key_table table;
    struct builder values;
    struct buffer ids;         /* of each right record */
    struct buffer starts;      /* of each key's records in `by_key`; unused if no key repeats */
    struct buffer by_key;      /* right records, grouped */
    struct buffer key_matched; /* a byte per key */

    bool in_pieces, last_piece;
    struct buffer left_matched; /* in pieces: a bit per left record */
    uint64_t left_position;
};

/* Records of the result that are waiting to be copied. */
struct matches {
    struct builder *output;
    struct pick picks[2];
    uint32_t count;
    uint32_t left[BATCH_ROWS];
    uint32_t right[BATCH_ROWS];
};

static uint32_t *numbers(const struct buffer *buffer) { return (uint32_t *)(void *)buffer->data; }

static bool flush_matches(struct matches *matches) {
    uint32_t count = matches->count;
    matches->count = 0;
    return builder_add_picks(matches->output, matches->picks, COUNT_OF(matches->picks), count);
}

static inline bool add_match(struct matches *matches, uint32_t left, uint32_t right) {
    matches->left[matches->count] = left;
    matches->right[matches->count] = right;
    return ++matches->count < BATCH_ROWS || flush_matches(matches);
}

static bool keys_repeat(const struct pass *pass) {
    return pass->values.out.count > key_table_count(&pass->table);
}

/* Whether the left record has had a match in any piece so far. */
static bool note_match(struct pass *pass, bool matched) {
    if (!pass->in_pieces) return matched;
    uint64_t position = pass->left_position++;
    if (position / 8 == pass->left_matched.size) buffer_append(&pass->left_matched, "", 1);
    uint8_t *bits = (uint8_t *)pass->left_matched.data + position / 8;
    *bits |= (uint8_t)(matched << position % 8);
    return *bits >> position % 8 & 1;
}

static bool match_record(struct pass *pass, struct matches *matches, uint32_t row, uint32_t id) {
    const struct join *join = pass->join;
    bool matched = note_match(pass, id != RDD__SKIP);
    if (!matched || !join->pairs) {
        bool kept = matched ? join->kind == JOIN_SEMI : join->keeps_unmatched_left;
        return !kept || !pass->last_piece || add_match(matches, row, RDD__SKIP);
    }
    if (id == RDD__SKIP) return true;
    if (join->keeps_unmatched_right) pass->key_matched.data[id] = 1;
    if (!keys_repeat(pass)) return add_match(matches, row, id);
    for (uint32_t at = numbers(&pass->starts)[id]; at < numbers(&pass->starts)[id + 1]; at++)
        if (!add_match(matches, row, numbers(&pass->by_key)[at])) return false;
    return true;
}

static bool probe_push(struct sink *sink, const rdd_batch *batch) {
    struct pass *pass = CONTAINER_OF(sink, struct pass, probe);
    uint32_t ids[BATCH_ROWS];
    key_table_find(&pass->table, batch, ids);
    const rdd_batch *values = builder_batch(&pass->values);
    struct matches matches;
    matches.output = &pass->join->output;
    matches.count = 0;
    matches.picks[0] = (struct pick){batch->columns, batch->column_count, matches.left, 0};
    matches.picks[1] = (struct pick){values->columns, values->column_count, matches.right, 0};
    for (uint32_t row = 0; row < batch->count; row++)
        if (!match_record(pass, &matches, row, ids[row])) return false;
    /* Left records that each matched once are copied as whole columns. */
    bool in_step = matches.count == batch->count;
    for (uint32_t i = 0; i < matches.count; i++) in_step &= matches.left[i] == i;
    if (in_step) matches.picks[0].rows = NULL;
    return flush_matches(&matches);
}

static void group_by_id(struct pass *pass) {
    size_t keys = key_table_count(&pass->table);
    uint32_t count = pass->values.out.count;
    const uint32_t *ids = numbers(&pass->ids);
    uint32_t *starts = buffer_reset(&pass->starts, (keys + 2) * sizeof *starts);
    uint32_t *by_key = buffer_reset(&pass->by_key, count * sizeof *by_key);
    memset(starts, 0, pass->starts.size);
    for (uint32_t row = 0; row < count; row++) starts[ids[row] + 2]++;
    for (size_t id = 0; id < keys; id++) starts[id + 2] += starts[id + 1];
    for (uint32_t row = 0; row < count; row++) by_key[starts[ids[row] + 1]++] = row;
}

/* Adds held records to `output` as (key, `gap` absent columns, values): all, or the unmatched. */
static bool emit_held(struct pass *pass, struct builder *output, uint32_t gap, bool all) {
    rdd_batch keys = key_table_keys(&pass->table);
    const rdd_batch *values = builder_batch(&pass->values);
    uint32_t ids[BATCH_ROWS];
    uint32_t rows[BATCH_ROWS];
    struct pick picks[] = {{keys.columns, keys.column_count, ids, 0},
                           {NULL, gap, NULL, 0},
                           {values->columns, values->column_count, rows, 0}};
    for (uint32_t row = 0; row < values->count;) {
        uint32_t count = 0;
        for (; row < values->count && count < BATCH_ROWS; row++) {
            ids[count] = numbers(&pass->ids)[row];
            rows[count] = row;
            count += all || !pass->key_matched.data[ids[count]];
        }
        if (!builder_add_picks(output, picks, COUNT_OF(picks), count)) return false;
    }
    return true;
}

static size_t held_bytes(const struct pass *pass) {
    return key_table_bytes(&pass->table) +
           growing_bytes(builder_bytes(&pass->values) + 2 * pass->ids.size);
}

static bool join_held(struct pass *pass) {
    struct join *join = pass->join;
    size_t keys = key_table_count(&pass->table);
    if (keys_repeat(pass)) group_by_id(pass);
    if (join->keeps_unmatched_right) memset(buffer_reset(&pass->key_matched, keys), 0, keys);
    pass->left_position = 0;
    size_t bytes = held_bytes(pass);
    join->step->task->join_bytes += bytes;
    bool probed = bucket_replay(pass->left, &pass->probe);
    join->step->task->join_bytes -= bytes;
    if (!probed) return false;
    return !join->keeps_unmatched_right ||
           emit_held(pass, &join->output, join->left.count - join->key_columns, false);
}

static void held_init(struct pass *pass) {
    const struct join *join = pass->join;
    struct schema values = schema_from(join->right, join->key_columns);
    key_table_init(&pass->table, schema_slice(join->right, 0, join->key_columns));
    builder_init(&pass->values, values, NULL);
}

static void held_fini(struct pass *pass) {
    key_table_fini(&pass->table);
    builder_fini(&pass->values);
    buffer_fini(&pass->ids);
    buffer_fini(&pass->starts);
    buffer_fini(&pass->by_key);
    buffer_fini(&pass->key_matched);
}

static bool make_room(struct pass *pass) {
    const struct join *join = pass->join;
    bool splits = key_table_count(&pass->table) > 1 && pass->level < MAX_SPILL_LEVEL;
    bool wanted;
    if (pass->level == 0 || (splits && !pass->in_pieces)) {
        pass->spill = spill_new(join->step, join->right, join->key_columns, pass->level);
        struct builder spilled;
        builder_init(&spilled, join->right, &pass->spill->sink);
        wanted = step_finish(join->step, &spilled, emit_held(pass, &spilled, 0, true));
    } else {
        pass->in_pieces = true;
        wanted = join_held(pass);
    }
    held_fini(pass);
    held_init(pass);
    return wanted;
}

static bool build_push(struct sink *sink, const rdd_batch *batch) {
    struct pass *pass = CONTAINER_OF(sink, struct pass, build);
    const struct join *join = pass->join;
    if (pass->spill) return pass->spill->sink.push(&pass->spill->sink, batch);
    uint32_t ids[BATCH_ROWS];
    uint32_t fresh[BATCH_ROWS];
    uint32_t added = key_table_insert(&pass->table, batch, ids, fresh);
    /* Without pairs, one record per key tells all. */
    uint32_t count = join->pairs ? batch->count : added;
    for (uint32_t i = 0; !join->pairs && i < added; i++) ids[i] = ids[fresh[i]];
    buffer_append(&pass->ids, ids, count * sizeof *ids);
    struct pick values = {batch->columns + join->key_columns, pass->values.schema.count, NULL, 0};
    builder_add_picks(&pass->values, &values, 1, count);
    return held_bytes(pass) <= join->step->task->executor->working_memory || make_room(pass);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_SPILL_LEVEL deep */
static bool join_buckets(struct join *join, struct bucket left, struct bucket right,
                         unsigned level) {
    struct pass pass = {.build = {.push = build_push},
                        .probe = {.push = probe_push},
                        .join = join,
                        .left = left,
                        .level = level};
    held_init(&pass);
    bool complete = bucket_replay(right, &pass.build);
    pass.last_piece = true;
    complete = complete && (pass.spill ? spill_close(pass.spill) : join_held(&pass));
    held_fini(&pass);
    buffer_fini(&pass.left_matched);
    if (complete && pass.spill) {
        struct spill *lefts = spill_new(join->step, join->left, join->key_columns, level);
        complete = bucket_replay(left, &lefts->sink) && spill_close(lefts);
        for (uint32_t bucket = 0; complete && bucket < SPILL_BUCKETS; bucket++)
            complete = join_buckets(join, spill_bucket(lefts, bucket),
                                    spill_bucket(pass.spill, bucket), level + 1);
        spill_free(lefts);
    }
    spill_free(pass.spill);
    return complete;
}

/* Each join of a chain holds its right side while the ones before it run. Once they hold much, the
 * left side is computed and set aside first, which does not change the result. */
static bool join_inputs(struct join *join) {
    struct task *task = join->step->task;
    struct bucket left = {.step = join->step, .index = 0};
    struct bucket right = {.step = join->step, .index = 1};
    if (task->join_bytes <= task->executor->working_memory / 2)
        return join_buckets(join, left, right, 0);
    left.spill_file = spill_file_new(task);
    struct bucket_sink aside = bucket_sink(left);
    bool complete = step_read(join->step, 0, &aside.sink) && join_buckets(join, left, right, 0);
    spill_file_free(left.spill_file);
    return complete;
}

bool run_join(const struct step *step, struct sink *sink) {
    const struct join_parameters *parameters = PARAMETERS(step->node, struct join_parameters);
    const struct node *left = step_parent(step, 0);
    const struct node *right = step_parent(step, 1);
    bool complete = left && right;
    if (complete) {
        enum join_kind kind = parameters->kind;
        struct join join = {
            .step = step,
            .kind = kind,
            .key_columns = parameters->key_columns,
            .left = left->schema,
            .right = right->schema,
            .keeps_unmatched_left = kind == JOIN_LEFT || kind == JOIN_FULL || kind == JOIN_ANTI,
            .keeps_unmatched_right = kind == JOIN_RIGHT || kind == JOIN_FULL,
            .pairs = kind != JOIN_SEMI && kind != JOIN_ANTI,
        };
        if (!join.pairs) join.right.count = join.key_columns;
        builder_init(&join.output, step->node->schema, sink);
        complete = step_finish(step, &join.output, join_inputs(&join));
    }
    node_release(left);
    node_release(right);
    return complete;
}
