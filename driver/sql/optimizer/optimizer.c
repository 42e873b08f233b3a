#include "driver/sql/optimizer/optimizer.h"

#include "driver/sql/catalog.h"

const struct logical *optimize(struct planner *planner, const struct logical *step,
                               struct expressions added, struct column_set needed) {
    if (planner->catalog->optimizes)
        step = push_limits(planner, order_joins(planner, push_filters(planner, step, added)));
    else
        step = logical_filter(planner, step, added);
    return prune_columns(planner, step, needed);
}
