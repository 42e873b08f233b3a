/* The second step of a save to one file, in which tasks copy the parts into it side by side. */
#ifndef EXECUTOR_OPERATORS_SAVE_H
#define EXECUTOR_OPERATORS_SAVE_H

#include <rdd/functions.h>

/* A stream with no source, which emits nothing. Its environment has three things, each by
 * write_aligned: the user's path, the path of the file to fill, and a file_set of the parts. */
extern const rdd_fn join_parts_step;

#endif
