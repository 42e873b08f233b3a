#include "executor/task/bucket.h"

#include "executor/blocks/blocks.h"

bool bucket_replay(struct bucket bucket, struct sink *sink) {
    if (!bucket.spill_file) return step_read(bucket.step, bucket.index, sink);
    struct spill_file_reader *reader = spill_file_reader_new(bucket.spill_file, bucket.index);
    const rdd_batch *batch = spill_file_reader_next(reader);
    while (batch && !task_stopped(bucket.step->task) && sink->push(sink, batch))
        batch = spill_file_reader_next(reader);
    spill_file_reader_free(reader);
    return !batch && !task_stopped(bucket.step->task);
}

static bool bucket_push(struct sink *sink, const rdd_batch *batch) {
    const struct bucket *bucket = &((struct bucket_sink *)sink)->bucket;
    return spill_file_add(bucket->spill_file, bucket->index, batch);
}

struct bucket_sink bucket_sink(struct bucket bucket) {
    return (struct bucket_sink){.sink = {.push = bucket_push}, .bucket = bucket};
}
