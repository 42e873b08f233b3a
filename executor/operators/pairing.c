/* Operators that pair the records of two RDDs without a key: zip and cartesian. */
#include "executor/blocks/blocks.h"
#include "executor/task/bucket.h"
#include "executor/task/cursor.h"

struct zipper {
    struct sink sink;
    const struct step *step;
    struct sink *consumer;
    struct cursor *cursor;
    const rdd_batch *right;
    uint32_t used; /* how many records of `right` have been paired */
    struct batch_view left_part, right_part, joined;
};

static bool refuse_lengths(const struct step *step) {
    return task_fail(step->task, TASK_REFUSED,
                     "%s needs the same number of records on both sides, but partition %u differs",
                     node_describe(step->node).text, step->partition);
}

static bool right_has_more(struct zipper *zipper) {
    if (zipper->right && zipper->used < zipper->right->count) return true;
    zipper->right = cursor_next(zipper->cursor);
    zipper->used = 0;
    return zipper->right != NULL;
}

static bool zip_push(struct sink *sink, const rdd_batch *left) {
    struct zipper *zipper = (struct zipper *)sink;
    for (uint32_t done = 0, count; done < left->count; done += count, zipper->used += count) {
        if (!right_has_more(zipper)) return refuse_lengths(zipper->step);
        count = MIN(left->count - done, zipper->right->count - zipper->used);
        const rdd_batch *joined = batch_view_join(
            &zipper->joined, batch_view_slice(&zipper->left_part, left, done, count),
            batch_view_slice(&zipper->right_part, zipper->right, zipper->used, count));
        if (!zipper->consumer->push(zipper->consumer, joined)) return false;
    }
    return true;
}

bool run_zip(const struct step *step, struct sink *sink) {
    struct zipper zipper = {
        .sink = {.push = zip_push}, .step = step, .consumer = sink, .cursor = cursor_new(step, 1)};
    bool complete = step_read(step, 0, &zipper.sink);
    if (complete && right_has_more(&zipper)) complete = refuse_lengths(step);
    cursor_free(zipper.cursor);
    batch_view_fini(&zipper.left_part);
    batch_view_fini(&zipper.right_part);
    batch_view_fini(&zipper.joined);
    return complete;
}

/* The right partition is computed once into a spill file, and read again for each batch of the
 * left. */
struct product {
    struct sink left_sink, right_sink;
    struct bucket_sink right;
    const rdd_batch *left;
    struct builder output;
};

static bool cross(struct sink *sink, const rdd_batch *right) {
    struct product *product = CONTAINER_OF(sink, struct product, right_sink);
    const rdd_batch *left = product->left;
    uint32_t left_rows[BATCH_ROWS];
    uint32_t right_rows[BATCH_ROWS];
    struct pick picks[] = {{left->columns, left->column_count, left_rows, 0},
                           {right->columns, right->column_count, right_rows, 0}};
    uint32_t count = 0;
    for (uint32_t left_row = 0; left_row < left->count; left_row++) {
        if (count + right->count > BATCH_ROWS) {
            if (!builder_add_picks(&product->output, picks, COUNT_OF(picks), count)) return false;
            count = 0;
        }
        for (uint32_t right_row = 0; right_row < right->count; right_row++, count++) {
            left_rows[count] = left_row;
            right_rows[count] = right_row;
        }
    }
    return builder_add_picks(&product->output, picks, COUNT_OF(picks), count);
}

static bool product_push(struct sink *sink, const rdd_batch *left) {
    struct product *product = (struct product *)sink;
    product->left = left;
    return bucket_replay(product->right.bucket, &product->right_sink);
}

bool run_cartesian(const struct step *step, struct sink *sink) {
    struct product product = {
        .left_sink = {.push = product_push},
        .right_sink = {.push = cross},
        .right =
            bucket_sink((struct bucket){.step = step, .spill_file = spill_file_new(step->task)}),
    };
    builder_init(&product.output, step->node->schema, sink);
    bool complete =
        step_read(step, 1, &product.right.sink) && step_read(step, 0, &product.left_sink);
    spill_file_free(product.right.bucket.spill_file);
    return step_finish(step, &product.output, complete);
}
