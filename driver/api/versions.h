/* Decides which version of the program's globals each RDD is computed with. Any thread.
 *
 * An action's functions see the version that was current when it began. A stored RDD, which is a
 * persisted one or a shuffle, outlives the action, so the first action that computes all of it pins
 * it to that version, and a lost partition then comes out the same again. */
#ifndef DRIVER_API_VERSIONS_H
#define DRIVER_API_VERSIONS_H

#include "driver/api/handle.h"

/* Pins the stored RDDs that the job will compute to `request->globals`. Returns a number that
 * stands for this action. With RDD_RESUME, it also sets `request->key`. */
uint64_t versions_pin(rdd *source, struct job_request *request);
/* Lets the next action pin those RDDs anew, since the program may correct a global and try again.
 * If changed globals can explain the failure, adds their names to it. */
void versions_after_failure(rdd *source, uint64_t action, struct error *failure);
/* Fixes an RDD's records for good, after the job that wrote its checkpoint. In a resumed run it may
 * keep its lineage, if the checkpoint is gone. */
void versions_checkpointed(rdd *handle);
/* Adjusts the pin of a node whose level has just been set or removed. */
void versions_level_changed(rdd *handle, struct node *node);

#endif
