/* Replays one part of a saved dataset, trusting nothing in it. The task's thread. */
#ifndef FILES_LOAD_H
#define FILES_LOAD_H

#include "data/schema.h"
#include "files/reader.h"
#include "frame.h"

/* False with no error if the sink wanted no more. `digest` is the manifest's. */
bool part_replay(struct file_reader *reader, struct schema schema, uint64_t digest,
                 struct sink *sink, struct error *error);

#endif
