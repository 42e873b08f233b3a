/* Random samples: rdd_sample, and the sample of keys from which a sort chooses its range bounds. */
#include "executor/task/task.h"
#include "runtime/base/random.h"
#include "runtime/plan/parameters.h"

#include <math.h>

/* exp(-mean) must not underflow, so a larger mean is drawn in pieces. */
#define MAX_POISSON_MEAN 256.0
/* Longer keys are left out of the sample, since every executor must hold all the bounds. */
#define MAX_SKETCHED_KEY (64 * KIB)
#define MAX_SKETCH_BYTES MIB

struct sampler {
    struct sink sink;
    const struct sample_parameters *parameters;
    uint64_t random;
    double chance_of_none; /* the chance that one piece of the mean gives no copy */
    uint64_t pieces;
    struct builder output;
};

/* Draws from a Poisson distribution by Knuth's method, which multiplies uniform numbers. */
static uint64_t draw_copies(struct sampler *sampler) {
    uint64_t copies = 0;
    for (uint64_t piece = 0; piece < sampler->pieces; piece++) {
        double product = random_uniform(&sampler->random);
        for (; product > sampler->chance_of_none; copies++)
            product *= random_uniform(&sampler->random);
    }
    return copies;
}

static bool push_with_replacement(struct sink *sink, const rdd_batch *batch) {
    struct sampler *sampler = (struct sampler *)sink;
    uint32_t rows[BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++) {
        for (uint64_t copies = draw_copies(sampler); copies > 0; copies--) {
            rows[count++] = row;
            if (count < BATCH_ROWS) continue;
            if (!builder_add_rows(&sampler->output, batch, rows, count)) return false;
            count = 0;
        }
    }
    return builder_add_rows(&sampler->output, batch, rows, count);
}

/* Lists the rows whose draw is in [low, high). */
static uint32_t draw_rows(uint64_t *random, uint32_t total, double low, double high,
                          uint32_t *rows) {
    uint32_t count = 0;
    for (uint32_t row = 0; row < total; row++) {
        double draw = random_uniform(random);
        rows[count] = row;
        count += (uint32_t)(draw >= low) & (uint32_t)(draw < high);
    }
    return count;
}

static bool push_without_replacement(struct sink *sink, const rdd_batch *batch) {
    struct sampler *sampler = (struct sampler *)sink;
    uint32_t rows[BATCH_ROWS];
    uint32_t count = draw_rows(&sampler->random, batch->count, sampler->parameters->low,
                               sampler->parameters->high, rows);
    return builder_add_rows(&sampler->output, batch, rows, count);
}

bool run_sample(const struct step *step, struct sink *sink) {
    const struct sample_parameters *parameters = PARAMETERS(step->node, struct sample_parameters);
    double pieces = floor(parameters->high / MAX_POISSON_MEAN) + 1;
    struct sampler sampler = {
        .sink = {.push = parameters->with_replacement ? push_with_replacement
                                                      : push_without_replacement},
        .parameters = parameters,
        .random = random_stream(parameters->seed, step->partition),
        .chance_of_none = exp(-parameters->high / pieces),
        .pieces = (uint64_t)pieces,
    };
    builder_init(&sampler.output, step->node->schema, sink);
    return step_finish(step, &sampler.output, step_read(step, 0, &sampler.sink));
}

/* Samples a stream of unknown length. Every key is kept with the same chance. Whenever too many
 * are held, the chance halves and a random half is dropped. */
struct sketcher {
    struct sink sink;
    uint64_t random;
    uint64_t wanted;
    double chance;
    struct builder keys;
};

static void halve(struct sketcher *sketcher) {
    const rdd_batch *held = builder_batch(&sketcher->keys);
    uint32_t *rows = xcalloc(held->count, sizeof *rows);
    struct builder kept;
    builder_init(&kept, sketcher->keys.schema, NULL);
    builder_add_rows(&kept, held, rows, draw_rows(&sketcher->random, held->count, 0, 0.5, rows));
    builder_clear(&sketcher->keys);
    builder_add_batch(&sketcher->keys, builder_batch(&kept));
    builder_fini(&kept);
    free(rows);
    sketcher->chance /= 2;
}

static bool sketch_push(struct sink *sink, const rdd_batch *batch) {
    struct sketcher *sketcher = (struct sketcher *)sink;
    struct builder *keys = &sketcher->keys;
    uint32_t rows[BATCH_ROWS] = {0};
    uint32_t drawn = draw_rows(&sketcher->random, batch->count, 0, sketcher->chance, rows);
    uint32_t count = 0;
    for (uint32_t i = 0; i < drawn; i++) {
        size_t size = 0;
        for (uint32_t column = 0; column < keys->schema.count; column++)
            size += rdd_cell(&batch->columns[column], rows[i]).size;
        if (size <= MAX_SKETCHED_KEY) rows[count++] = rows[i];
    }
    builder_add_rows(keys, batch, rows, count);
    while (keys->out.count > 2 * sketcher->wanted || builder_bytes(keys) > MAX_SKETCH_BYTES)
        halve(sketcher);
    return true;
}

/* Yields each key with the number of records it stands for. */
bool run_sketch(const struct step *step, struct sink *sink) {
    struct schema schema = step->node->schema;
    struct sketcher sketcher = {.sink = {.push = sketch_push},
                                .random = random_stream(0, step->partition),
                                .wanted = *PARAMETERS(step->node, uint64_t),
                                .chance = 1};
    builder_init(&sketcher.keys, schema_slice(schema, 0, schema.count - 1), NULL);
    struct builder output;
    builder_init(&output, schema, sink);
    bool complete = step_read(step, 0, &sketcher.sink);
    const rdd_batch *keys = builder_batch(&sketcher.keys);
    double weight = 1 / sketcher.chance;
    rdd_column weights = {.data = (const char *)&weight, .width = sizeof weight};
    uint32_t *first_rows = xcalloc(keys->count, sizeof *first_rows);
    struct pick picks[] = {{keys->columns, keys->column_count, NULL, 0},
                           {&weights, 1, first_rows, 0}};
    complete = complete && builder_add_picks(&output, picks, COUNT_OF(picks), keys->count);
    free(first_rows);
    builder_fini(&sketcher.keys);
    return step_finish(step, &output, complete);
}
