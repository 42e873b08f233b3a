#include "task/lane.h"

#include "blocks/blocks.h"

bool lane_replay(struct lane lane, struct sink *sink) {
    if (!lane.spool) return step_read(lane.step, lane.index, sink);
    struct spool_reader *reader = spool_reader_new(lane.spool, lane.index);
    const rdd_batch *batch = spool_reader_next(reader);
    while (batch && !task_stopped(lane.step->task) && sink->push(sink, batch))
        batch = spool_reader_next(reader);
    spool_reader_free(reader);
    return !batch && !task_stopped(lane.step->task);
}

static bool lane_push(struct sink *sink, const rdd_batch *batch) {
    const struct lane *lane = &((struct lane_sink *)sink)->lane;
    return spool_add(lane->spool, lane->index, batch);
}

struct lane_sink lane_sink(struct lane lane) {
    return (struct lane_sink){.sink = {.push = lane_push}, .lane = lane};
}
