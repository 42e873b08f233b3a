/* Catches MPI_Init after rdd_start, which MPI would answer by aborting with no word of the cause.
 * Otherwise these calls are MPI's own. Part of <rdd.h>. */
#ifndef RDD_MPI_INIT_H
#define RDD_MPI_INIT_H

#include "macros.h"

RDD__BEGIN
RDD_API int rdd__mpi_init(int *argc, char ***argv);
RDD_API int rdd__mpi_init_thread(int *argc, char ***argv, int required, int *provided);
RDD__END

/* They take no arguments, so that <mpi.h> may come later and declare them again. */
#ifndef RDD__LIBRARY
#define MPI_Init rdd__mpi_init
#define MPI_Init_thread rdd__mpi_init_thread
#endif

#endif
