/* RDD jobs inside an MPI program, which calls MPI_Init itself and never rdd_start. Include this
 * instead of <rdd.h>, and build with the MPI that librdd was built with.
 *
 * Arrays go between the ranks and the executors directly, by names of up to 63 bytes. Their items
 * are numbers or RDD_STRUCTs. */
#ifndef RDD_MPI_H
#define RDD_MPI_H

#include <mpi.h>
#include <rdd.h>

RDD__BEGIN

/* Runs a job with an executor for each rank, and calls `driver` on rank 0. Every rank of `comm`
 * must call it, from a thread that may make MPI calls. Returns the same on all: what `driver`
 * returned, or 1 if that was 0 and the job could not start or left an error unhandled. It may be
 * called again. */
RDD_API int rdd_run(MPI_Comm comm, int (*driver)(rdd_context *context, void *argument),
                    void *argument);

/* ---- On each rank ---- */

/* Offers an array to the next rdd_run, which reads it in place: rdd_offer("u", RDD_ITEMS(f64, u),
 * n). Every rank offers the same names and types; a count may be 0. */
RDD_API void rdd_offer(const char *name, rdd_ref items, size_t count);
/* Takes what the last rdd_run sent to this rank under that name, as an array to free. NULL if
 * nothing was sent. Another type than was sent stops the program with a message. */
RDD_API void *rdd_receive(const char *name, const rdd_type *type, size_t *count);

/* ---- In the driver function ---- */

/* An RDD whose partition i is the array that rank i offered. */
RDD_API rdd *rdd_from_ranks(rdd_context *context, const char *name);
/* An action that sends partition p to rank p modulo the number of ranks. A rank gets its partitions
 * in order, once each. `source` has one column. */
RDD_API bool rdd_to_ranks(rdd *source, const char *name);

RDD__END

#ifndef RDD__LIBRARY
#define rdd_from_ranks(...) RDD__HERE(rdd_from_ranks(__VA_ARGS__))
#endif

#endif
