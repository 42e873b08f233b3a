/* The rule that pushes projections down: each step keeps only the columns that are read above it.
 */
#include "driver/sql/optimizer/optimizer.h"

/* The positions of the step's new columns that are needed. Leaves only those in `step->defined`. */
static const uint32_t *keep_defined(struct planner *planner, struct logical *step,
                                    struct column_set needed) {
    uint32_t *positions = ARENA_ARRAY(&planner->arena, uint32_t, step->defined.count);
    struct expressions kept = {0};
    for (uint32_t i = 0; i < step->defined.count; i++) {
        if (!columns_contain(needed, step->defined.items[i]->first_column)) continue;
        positions[kept.count] = i;
        expressions_add(planner, &kept, step->defined.items[i]);
    }
    step->defined = kept;
    return positions;
}

static void prune_scan(struct planner *planner, struct logical *scan, const uint32_t *kept) {
    uint32_t *positions = ARENA_ARRAY(&planner->arena, uint32_t, scan->defined.count);
    for (uint32_t i = 0; i < scan->defined.count; i++) positions[i] = scan->scan.positions[kept[i]];
    scan->scan.positions = positions;
}

/* For a step that has `each` operands for each column that it defines. */
static void prune_operands(struct planner *planner, struct logical *step, const uint32_t *kept,
                           uint32_t each) {
    struct expressions operands = {0};
    for (uint32_t i = 0; i < step->defined.count * each; i++)
        expressions_add(planner, &operands, step->operands.items[kept[i / each] * each + i % each]);
    step->operands = operands;
}

static void prune_totals(struct planner *planner, struct logical *step, const uint32_t *kept) {
    struct total *totals = ARENA_ARRAY(&planner->arena, struct total, step->defined.count);
    struct expressions arguments = logical_arguments(step);
    step->operands = logical_keys(step);
    for (uint32_t i = 0; i < step->defined.count; i++) {
        totals[i] = step->totals[kept[i]];
        if (totals[i].column == EVERY_ROW) continue;
        expressions_add(planner, &step->operands, arguments.items[totals[i].column]);
        totals[i].column = step->operands.count - step->key_count - 1;
    }
    step->totals = totals;
}

static void prune_functions(struct planner *planner, struct logical *step, const uint32_t *kept) {
    struct window_function *functions =
        ARENA_ARRAY(&planner->arena, struct window_function, step->defined.count);
    struct expressions arguments = logical_arguments(step);
    step->operands = logical_keys(step);
    for (uint32_t i = 0; i < step->defined.count; i++) {
        const struct window_function *function = &step->window.functions[kept[i]];
        functions[i] = *function;
        functions[i].first_argument = step->operands.count - step->key_count;
        for (uint32_t j = 0; j < function->argument_count; j++)
            expressions_add(planner, &step->operands,
                            arguments.items[function->first_argument + j]);
    }
    step->window.functions = functions;
}

/* Whether the step's first input would serve as well. */
static bool adds_nothing(struct planner *planner, const struct logical *step,
                         struct column_set needed) {
    switch (step->kind) {
    case LOGICAL_COMPUTE:
    case LOGICAL_WINDOW: return !step->defined.count;
    case LOGICAL_SORT: return !needed.count;
    case LOGICAL_JOIN:
        return (step->join == JOIN_MARK || step->join == JOIN_SINGLE) &&
               !columns_without(planner, needed, step->input->outputs).count;
    default: return false;
    }
}

const struct logical *prune_columns(struct planner *planner, const struct logical *step,
                                    struct column_set needed) {
    struct logical pruned = *step;
    const uint32_t *kept = keep_defined(planner, &pruned, needed);
    if (adds_nothing(planner, &pruned, needed)) return prune_columns(planner, step->input, needed);
    switch (step->kind) {
    case LOGICAL_SCAN: prune_scan(planner, &pruned, kept); break;
    case LOGICAL_COMPUTE: prune_operands(planner, &pruned, kept, 1); break;
    case LOGICAL_UNION: prune_operands(planner, &pruned, kept, 2); break;
    case LOGICAL_AGGREGATE: prune_totals(planner, &pruned, kept); break;
    case LOGICAL_WINDOW: prune_functions(planner, &pruned, kept); break;
    default: break;
    }
    struct column_set read = columns_union(planner, needed, columns_read(planner, pruned.operands));
    const struct logical **inputs[] = {&pruned.input, &pruned.right};
    for (size_t i = 0; i < COUNT_OF(inputs) && *inputs[i]; i++)
        *inputs[i] = prune_columns(planner, *inputs[i],
                                   columns_common(planner, read, (*inputs[i])->outputs));
    pruned.operands.capacity = pruned.defined.capacity = 0;
    pruned.outputs = needed;
    return memcpy(arena_new(&planner->arena, sizeof pruned), &pruned, sizeof pruned);
}
