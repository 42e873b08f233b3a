/* RDD_CACHE=auto: gives the AUTO level to an RDD that is about to be computed a second time, by a
 * later action or by another path of the same one. Executors then keep its blocks only if that
 * pays.
 *
 * The program must not be able to tell. So the level is taken away again once an uncached RDD would
 * behave otherwise: when the globals have changed, when a file that it reads has changed, or when
 * an ancestor has been persisted or unpersisted. executor/blocks/persisted.c does the rest: it
 * keeps no block whose functions add to accumulators, and computes no more of one than its reader
 * wants. */
#ifndef DRIVER_API_AUTO_CACHE_H
#define DRIVER_API_AUTO_CACHE_H

#include "driver/api/handle.h"

/* Call this before each job. Any thread. */
void auto_cache_plan(rdd *source, const struct job_request *request);

#endif
