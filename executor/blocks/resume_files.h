/* The files in which RDD_RESUME keeps blocks and map outputs. The driver chooses what is written.
 */
#ifndef EXECUTOR_BLOCKS_RESUME_FILES_H
#define EXECUTOR_BLOCKS_RESUME_FILES_H

#include "executor/task/task.h"

/* For MSG_SAVE_OUTPUT, on the network thread. It takes hold of the block at once, since the next
 * message may unpersist it, and writes it on another thread. */
void resume_file_save(struct block_service *service, const struct save_output *order);

/* If the step's output has an intact file, takes it from there instead of computing it, sets
 * `*complete` as an operator's result, and returns true. */
bool resume_file_load(const struct step *step, struct sink *sink, bool *complete);

#endif
