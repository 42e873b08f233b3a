/* Reads the records of one file through a reused, cache-sized buffer. A record belongs to the range
 * in which it starts. A scan belongs to its task's thread. */
#ifndef EXECUTOR_OPERATORS_SCAN_H
#define EXECUTOR_OPERATORS_SCAN_H

#include "executor/task/task.h"
#include "runtime/text/records.h"
#include "storage/formats/parameters.h"
#include "storage/formats/reader.h"

/* Set `task` and `parameters`, and zero the rest. One scan may open many files in turn. */
struct scan {
    struct rdd_origin origin;
    struct task *task;
    const struct files_parameters *parameters;
    struct file_reader reader;
    struct buffer buffer;
    struct text_window text;
    uint64_t base; /* the position of text.data in the file, after any inflating */
    struct spans spans;
};

/* These return false if the task failed or the sink wanted no more. Close whatever the result. */
bool scan_open(struct scan *scan, const struct pinned_file *file);
/* Moves forward to the first record, or for groups the first line, that starts at or after
 * `position`. It gives up, somewhere past `end`, if there is none before that. */
bool scan_seek(struct scan *scan, uint64_t position, uint64_t end);
bool scan_skip_lines(struct scan *scan, uint64_t lines);
/* Pushes the records that start before `end`. */
bool scan_push(struct scan *scan, uint64_t end, struct sink *sink);
/* Pushes one record: the file's path, and all its contents. */
bool scan_push_whole(struct scan *scan, struct sink *sink);
void scan_close(struct scan *scan);
void scan_fini(struct scan *scan);

static inline uint64_t scan_position(const struct scan *scan) { return scan->base + scan->text.at; }

#endif
