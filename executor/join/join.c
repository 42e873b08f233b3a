/* Hash join. It builds a table of the right side in memory (held.h), and probes it with each left
 * record. If the right side outgrows the working memory, both sides are spilled into buckets by the
 * hash of their keys, and each pair of buckets is joined in the same way. A right bucket that
 * cannot be split further, such as one with a single key, is loaded one piece at a time, and the
 * left bucket is read again for each piece.
 *
 * The node's function, if it has one, is a further condition: records with equal keys match only if
 * it keeps their pair. With a constant key that makes this a block nested-loop join. */
#include "executor/blocks/blocks.h"
#include "executor/join/held.h"
#include "executor/operators/subset.h"
#include "executor/shuffle/spill.h"
#include "executor/task/invocation.h"
#include "runtime/plan/parameters.h"

/* A left batch with fewer rows is copied instead of forwarded, so that small batches merge. */
enum { MIN_FORWARDED_ROWS = 256 };
/* Nor is it forwarded if its right values may be larger than this, so that they are cut up. */
#define MAX_FORWARDED_BYTES (2 * BATCH_BYTES)

struct join {
    const struct step *step;
    enum join_kind kind;
    uint32_t key_columns;
    struct schema left, right;
    bool keeps_unmatched_left, keeps_unmatched_right;
    bool pairs; /* each match gives a result record, which it does not in a semi or anti join */
    struct builder output;
    /* The right parent, if every task reads the same records from it and can so share one table. */
    const struct node *constant_right;
    bool has_condition;
    struct invocation condition;
    struct schema pair; /* what the condition sees: the left record, then the right values */
};

/* The join of one pair of inputs: the parents, or a pair of spilled buckets. */
struct pass {
    struct sink build, probe;
    struct join *join;
    struct bucket left;
    unsigned level;      /* how many times these records have been spilled */
    struct spill *spill; /* of the right side, once it has outgrown the working memory */

    struct held held;
    struct buffer right_matched; /* a byte per key or, with a condition, per record */

    /* For forward_left_batch: the rows that it gathers of each side, the flags of absent right
     * values, and the batch that it makes. */
    struct subset kept, gathered;
    struct buffer absent;
    struct batch_view joined;

    /* For a right bucket that is loaded one piece at a time. Any other is its own last piece. */
    bool in_pieces, last_piece;
    struct buffer left_matched; /* a bit per left record, set if some piece matched it */
    uint64_t left_position;
};

/* Result records that have yet to be copied to `output`, each as a left row and a right row. A
 * right row of RDD__SKIP stands for absent values. */
struct matches {
    struct builder *output;
    struct pick picks[2];
    uint32_t count;
    uint32_t left[BATCH_ROWS];
    uint32_t right[BATCH_ROWS];
};

static uint32_t *uint32s_in(const struct buffer *buffer) {
    return (uint32_t *)(void *)buffer->data;
}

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

/* Returns whether the next left record had a match in an earlier piece, and remembers whether it
 * has one in this piece. */
static bool matched_earlier(struct pass *pass, bool matched) {
    if (!pass->in_pieces) return false;
    uint64_t position = pass->left_position++;
    if (position / 8 == pass->left_matched.size) buffer_append(&pass->left_matched, "", 1);
    uint8_t *bits = (uint8_t *)pass->left_matched.data + position / 8;
    bool earlier = *bits >> position % 8 & 1;
    *bits |= (uint8_t)(matched << position % 8);
    return earlier;
}

/* Adds the result, if any, that depends on whether a left record matched at all: its record in a
 * semi, anti or outer join, or its mark. `found` counts its matches in this piece. */
static inline bool finish_record(struct pass *pass, struct matches *matches, uint32_t row,
                                 uint32_t found) {
    const struct join *join = pass->join;
    bool before = matched_earlier(pass, found), matched = before || found;
    if (join->kind == JOIN_SINGLE && before + found > 1)
        return task_fail(join->step->task, TASK_REFUSED,
                         "a subquery that is used as a value gave more than one row; aggregate it, "
                         "or use IN");
    if (!pass->last_piece) return true;
    if (join->kind == JOIN_MARK) return add_match(matches, row, matched);
    bool kept = matched ? join->kind == JOIN_SEMI : join->keeps_unmatched_left;
    return !kept || add_match(matches, row, RDD__SKIP);
}

static bool match_record(struct pass *pass, struct matches *matches, uint32_t row, uint32_t id) {
    const struct join *join = pass->join;
    if (id == RDD__SKIP || !join->pairs) return finish_record(pass, matches, row, id != RDD__SKIP);
    if (join->keeps_unmatched_right) pass->right_matched.data[id] = 1;
    bool repeats = held_keys_repeat(&pass->held);
    uint32_t at = repeats ? uint32s_in(&pass->held.starts)[id] : id;
    uint32_t end = repeats ? uint32s_in(&pass->held.starts)[id + 1] : id + 1;
    if ((pass->in_pieces || join->kind == JOIN_SINGLE) &&
        !finish_record(pass, matches, row, end - at))
        return false;
    if (!repeats) return add_match(matches, row, id);
    while (at < end) {
        const uint32_t *rights = uint32s_in(&pass->held.by_key) + at;
        const size_t held = matches->count, count = MIN(end - at, BATCH_ROWS - held);
        for (size_t i = 0; i < count; i++) {
            matches->left[held + i] = row;
            matches->right[held + i] = rights[i];
        }
        at += (uint32_t)count;
        matches->count += (uint32_t)count;
        if (matches->count == BATCH_ROWS && !flush_matches(matches)) return false;
    }
    return true;
}

/* The pairs with equal keys that one left batch gives. They are copied into batches, which the
 * condition then filters. */
struct candidates {
    struct sink sink;
    struct pass *pass;
    struct matches pairs, *matches;
    struct builder copies;
    uint32_t tested;           /* how many of `pairs` the sink has seen */
    uint8_t found[BATCH_ROWS]; /* the matches of each left record, counted up to 2 */
};

static bool test_candidates(struct sink *sink, const rdd_batch *batch) {
    struct candidates *candidates = CONTAINER_OF(sink, struct candidates, sink);
    struct join *join = candidates->pass->join;
    uint32_t kept[BATCH_ROWS];
    uint32_t count =
        CODE_OF(&join->condition, rdd_filter_code)(batch, kept, &join->condition.handle);
    if (task_stopped(join->step->task)) return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t left = candidates->pairs.left[candidates->tested + kept[i]];
        uint32_t right = candidates->pairs.right[candidates->tested + kept[i]];
        if (candidates->found[left] < 2) candidates->found[left]++;
        if (join->keeps_unmatched_right) candidates->pass->right_matched.data[right] = 1;
        if (join->pairs && !add_match(candidates->matches, left, right)) return false;
    }
    candidates->tested += batch->count;
    return true;
}

static bool flush_candidates(struct candidates *candidates) {
    candidates->tested = 0;
    return flush_matches(&candidates->pairs) && builder_flush(&candidates->copies);
}

static bool add_candidates(struct candidates *candidates, uint32_t row, uint32_t id) {
    const struct pass *pass = candidates->pass;
    struct matches *pairs = &candidates->pairs;
    bool repeats = held_keys_repeat(&pass->held);
    uint32_t at = repeats ? uint32s_in(&pass->held.starts)[id] : id;
    uint32_t end = repeats ? uint32s_in(&pass->held.starts)[id + 1] : id + 1;
    /* A join that gives no pairs needs only one match for each left record. */
    for (; at < end && (pass->join->pairs || !candidates->found[row]); at++) {
        pairs->left[pairs->count] = row;
        pairs->right[pairs->count] = repeats ? uint32s_in(&pass->held.by_key)[at] : at;
        if (++pairs->count == BATCH_ROWS && !flush_candidates(candidates)) return false;
    }
    return true;
}

static bool match_with_condition(struct pass *pass, struct matches *matches, const rdd_batch *batch,
                                 const uint32_t *ids) {
    const rdd_batch *values = held_values(&pass->held);
    struct candidates *candidates = xcalloc(1, sizeof *candidates);
    struct matches *pairs = &candidates->pairs;
    candidates->sink.push = test_candidates;
    candidates->pass = pass;
    candidates->matches = matches;
    builder_init(&candidates->copies, pass->join->pair, &candidates->sink);
    pairs->output = &candidates->copies;
    pairs->picks[0] = (struct pick){batch->columns, batch->column_count, pairs->left, 0};
    pairs->picks[1] = (struct pick){values->columns, values->column_count, pairs->right, 0};
    bool wanted = true;
    for (uint32_t row = 0; wanted && row < batch->count; row++)
        wanted = ids[row] == RDD__SKIP || add_candidates(candidates, row, ids[row]);
    wanted = wanted && flush_candidates(candidates);
    for (uint32_t row = 0; wanted && row < batch->count; row++)
        wanted = finish_record(pass, matches, row, candidates->found[row]);
    builder_fini(&candidates->copies);
    free(candidates);
    return wanted;
}

/* Whether a left record gives one result at most, which only its key's id decides. */
static bool matches_at_most_once(const struct pass *pass) {
    return !pass->in_pieces && pass->join->kind != JOIN_MARK && !held_keys_repeat(&pass->held);
}

/* Fills empty `matches` for such a join, with no branch to mispredict. */
static void match_all_at_once(struct pass *pass, struct matches *matches, const uint32_t *ids,
                              uint32_t count) {
    const struct join *join = pass->join;
    const uint8_t if_found = join->kind != JOIN_ANTI, if_missing = join->keeps_unmatched_left;
    uint8_t flags[BATCH_ROWS + PADDING] = {0};
    for (size_t row = 0; row < count; row++)
        flags[row] = ids[row] == RDD__SKIP ? if_missing : if_found;
    const uint32_t kept = matches->count = true_rows(flags, count, matches->left);
    gather_fixed((char *)matches->right, (const char *)ids, matches->left, kept, sizeof *ids);
    for (uint32_t i = 0; join->keeps_unmatched_right && i < kept; i++)
        if (matches->right[i] != RDD__SKIP) pass->right_matched.data[matches->right[i]] = 1;
}

static bool is_worth_forwarding(const struct pass *pass, uint32_t count) {
    return count >= MIN_FORWARDED_ROWS && pass->held.widest * count <= MAX_FORWARDED_BYTES;
}

/* Marks the right values of the left records that have no match. */
static void mark_absent(struct pass *pass, rdd_column *values, const struct matches *matches) {
    struct schema types = schema_from(pass->join->output.schema, pass->join->left.count);
    uint32_t count = matches->count;
    uint8_t *restrict flags = buffer_reset(&pass->absent, (size_t)types.count * count);
    for (uint32_t i = 0; i < types.count; i++, flags += count) {
        if (!types.types[i].optional) continue;
        const uint8_t *own = values[i].nulls;
        for (size_t row = 0; row < count; row++) flags[row] = matches->right[row] == RDD__SKIP;
        for (size_t row = 0; own && row < count; row++) flags[row] |= own[row];
        values[i].nulls = flags;
    }
}

/* Passes the matched left records on, with the right values beside them. It copies no string, and
 * nothing of a left batch that is kept whole. Iterative jobs and joins on a foreign key mostly come
 * here. */
static bool forward_left_batch(struct pass *pass, const rdd_batch *batch,
                               const struct matches *matches) {
    struct builder *output = &pass->join->output;
    const bool *wanted = output->sink->wanted;
    rdd_batch left = matches->count == batch->count
                         ? *batch
                         : *subset_of(&pass->kept, batch, matches->left, matches->count, wanted);
    left.origin = NULL;
    const rdd_batch *values =
        subset_of(&pass->gathered, held_values(&pass->held), matches->right, matches->count,
                  wanted ? wanted + batch->column_count : NULL);
    const rdd_batch *joined = batch_view_join(&pass->joined, &left, values);
    if (pass->join->keeps_unmatched_left)
        mark_absent(pass, pass->joined.columns.items + batch->column_count, matches);
    return builder_flush(output) && output->sink->push(output->sink, joined);
}

static bool probe_push(struct sink *sink, const rdd_batch *batch) {
    static const bool booleans[2 + PADDING] = {false, true};
    static const rdd_column marks = {.data = (const char *)booleans, .width = sizeof *booleans};
    struct pass *pass = CONTAINER_OF(sink, struct pass, probe);
    const struct join *join = pass->join;
    uint32_t ids[BATCH_ROWS];
    held_find(&pass->held, batch, ids);
    const rdd_batch *values = held_values(&pass->held);
    struct matches matches;
    matches.output = &pass->join->output;
    matches.count = 0;
    matches.picks[0] = (struct pick){batch->columns, batch->column_count, matches.left, 0};
    matches.picks[1] =
        (struct pick){join->kind == JOIN_MARK ? &marks : values->columns,
                      matches.output->schema.count - batch->column_count, matches.right, 0};
    if (join->has_condition) {
        if (!match_with_condition(pass, &matches, batch, ids)) return false;
    } else if (matches_at_most_once(pass)) {
        match_all_at_once(pass, &matches, ids, batch->count);
        if (is_worth_forwarding(pass, matches.count))
            return forward_left_batch(pass, batch, &matches);
    } else {
        for (uint32_t row = 0; row < batch->count; row++)
            if (!match_record(pass, &matches, row, ids[row])) return false;
    }
    /* Left records that each matched once are copied as whole columns. */
    bool is_whole_batch = matches.count == batch->count;
    for (uint32_t i = 0; i < matches.count; i++) is_whole_batch &= matches.left[i] == i;
    if (is_whole_batch) matches.picks[0].rows = NULL;
    return flush_matches(&matches);
}

/* Adds the table's right records to `output`, each as its key, `gap` absent columns and its values.
 * Unless `all` is set, it adds only those that no left record has matched. */
static bool emit_held(struct pass *pass, struct builder *output, uint32_t gap, bool all) {
    rdd_batch keys = key_table_keys(&pass->held.table);
    const rdd_batch *values = builder_batch(&pass->held.values);
    uint32_t ids[BATCH_ROWS];
    uint32_t rows[BATCH_ROWS];
    struct pick picks[] = {{keys.columns, keys.column_count, ids, 0},
                           {NULL, gap, NULL, 0},
                           {values->columns, values->column_count, rows, 0}};
    for (uint32_t row = 0; row < values->count;) {
        uint32_t count = 0;
        for (; row < values->count && count < BATCH_ROWS; row++) {
            ids[count] = uint32s_in(&pass->held.ids)[row];
            rows[count] = row;
            count += all || !pass->right_matched.data[pass->join->has_condition ? row : ids[count]];
        }
        if (!builder_add_picks(output, picks, COUNT_OF(picks), count)) return false;
    }
    return true;
}

/* Probes the table with the whole left input, then adds the unmatched right records if the kind of
 * join keeps them. */
static bool join_held(struct pass *pass) {
    struct join *join = pass->join;
    size_t marks =
        join->has_condition ? pass->held.values.out.count : key_table_count(&pass->held.table);
    held_group(&pass->held);
    if (join->keeps_unmatched_right) memset(buffer_reset(&pass->right_matched, marks), 0, marks);
    pass->left_position = 0;
    size_t bytes = held_bytes(&pass->held);
    join->step->task->join_bytes += bytes;
    bool probed = bucket_replay(pass->left, &pass->probe);
    join->step->task->join_bytes -= bytes;
    if (!probed) return false;
    return !join->keeps_unmatched_right ||
           emit_held(pass, &join->output, join->left.count - join->key_columns, false);
}

/* Empties a table that has outgrown the working memory. Its records are spilled if that can divide
 * them, and are otherwise joined now, as one piece. */
static bool make_room(struct pass *pass) {
    const struct join *join = pass->join;
    bool splits = key_table_count(&pass->held.table) > 1 && pass->level < MAX_SPILL_LEVEL;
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
    held_fini(&pass->held);
    held_init(&pass->held, join->right, join->key_columns,
              join->step->task->executor->working_memory);
    return wanted;
}

static bool build_push(struct sink *sink, const rdd_batch *batch) {
    struct pass *pass = CONTAINER_OF(sink, struct pass, build);
    const struct join *join = pass->join;
    if (pass->spill) return pass->spill->sink.push(&pass->spill->sink, batch);
    /* A join that only asks whether a key is there needs one record for each. */
    held_add(&pass->held, batch, !join->pairs && !join->has_condition);
    return held_bytes(&pass->held) <= join->step->task->executor->working_memory || make_room(pass);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_SPILL_LEVEL deep */
static bool join_buckets(struct join *join, struct bucket left, struct bucket right,
                         unsigned level) {
    struct pass pass = {.build = {.push = build_push},
                        .probe = {.push = probe_push},
                        .join = join,
                        .left = left,
                        .level = level};
    held_init(&pass.held, join->right, join->key_columns,
              join->step->task->executor->working_memory);
    struct shared_table *shared =
        join->constant_right && level == 0
            ? shared_table_acquire(join->step, join->constant_right, &pass.held)
            : NULL;
    bool complete = pass.held.is_borrowed || bucket_replay(right, &pass.build);
    if (shared && !pass.held.is_borrowed)
        shared_table_offer(shared, &pass.held, complete && !pass.spill);
    pass.last_piece = true;
    complete = complete && (pass.spill ? spill_close(pass.spill) : join_held(&pass));
    held_fini(&pass.held);
    if (shared) shared_table_release(shared, join->step->task->executor->working_memory);
    buffer_fini(&pass.right_matched);
    buffer_fini(&pass.left_matched);
    subset_fini(&pass.kept);
    subset_fini(&pass.gathered);
    buffer_fini(&pass.absent);
    batch_view_fini(&pass.joined);
    if (complete && pass.spill) {
        struct spill *left_spill = spill_new(join->step, join->left, join->key_columns, level);
        complete = bucket_replay(left, &left_spill->sink) && spill_close(left_spill);
        for (uint32_t bucket = 0; complete && bucket < SPILL_BUCKETS; bucket++)
            complete = join_buckets(join, spill_bucket(left_spill, bucket),
                                    spill_bucket(pass.spill, bucket), level + 1);
        spill_free(left_spill);
    }
    spill_free(pass.spill);
    return complete;
}

/* In a chain of joins, each keeps its table in memory while the joins upstream of it run. Once the
 * task's tables take half the working memory, the left side is written to a spill file before this
 * table is built, so that the upstream tables are freed by then. The result is the same. */
static bool join_inputs(struct join *join) {
    struct task *task = join->step->task;
    struct bucket left = {.step = join->step, .index = 0};
    struct bucket right = {.step = join->step, .index = 1};
    if (task->join_bytes <= task->executor->working_memory / 2)
        return join_buckets(join, left, right, 0);
    left.spill_file = spill_file_new(task);
    struct bucket_sink spilled_left = bucket_sink(left);
    bool complete =
        step_read(join->step, 0, &spilled_left.sink) && join_buckets(join, left, right, 0);
    spill_file_free(left.spill_file);
    return complete;
}

static bool run_with_parents(const struct step *step, struct schema left, const struct node *parent,
                             struct sink *sink) {
    const struct join_parameters *parameters = PARAMETERS(step->node, struct join_parameters);
    enum join_kind kind = parameters->kind;
    struct schema right = parent->schema;
    struct join join = {.step = step,
                        .kind = kind,
                        .key_columns = parameters->key_columns,
                        .left = left,
                        .right = right,
                        .keeps_unmatched_left = join_keeps_unmatched_left(kind),
                        .keeps_unmatched_right = join_keeps_unmatched_right(kind),
                        .pairs = join_gives_pairs(kind),
                        .has_condition = step->node->functions[0].code != NULL};
    if (parent->op == OP_PARALLELIZE && step->node->dependency == DEPENDS_CARTESIAN)
        join.constant_right = parent;
    if (!join.pairs && !join.has_condition) join.right.count = join.key_columns;
    ARRAY(rdd_type) pair = {0};
    for (uint32_t i = 0; i < left.count; i++) array_push(&pair, left.types[i]);
    for (uint32_t i = join.key_columns; i < right.count; i++) array_push(&pair, right.types[i]);
    join.pair = (struct schema){pair.items, (uint32_t)pair.count};
    builder_init(&join.output, step->node->schema, sink);
    bool complete = invocation_init(&join.condition, step, 0) && join_inputs(&join);
    invocation_fini(&join.condition);
    array_fini(&pair);
    return step_finish(step, &join.output, complete);
}

bool run_join(const struct step *step, struct sink *sink) {
    const struct node *left = step_parent(step, 0);
    const struct node *right = step_parent(step, 1);
    bool complete = left && right && run_with_parents(step, left->schema, right, sink);
    node_release(left);
    node_release(right);
    return complete;
}
