/* Replays one part of a saved dataset, trusting nothing in it. The task's thread. */
#ifndef EXECUTOR_OPERATORS_LOAD_H
#define EXECUTOR_OPERATORS_LOAD_H

#include "runtime/data/schema.h"
#include "storage/codec/frame.h"
#include "storage/formats/reader.h"

/* False with no error if the sink wanted no more. `digest` is the manifest's. */
bool part_replay(struct file_reader *reader, struct schema schema, uint64_t digest,
                 struct sink *sink, struct error *error);

#endif
