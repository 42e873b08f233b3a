#include "runtime/launch/mpi_session.h"

#include "runtime/launch/modes.h"
#include "runtime/launch/process.h"
#include "runtime/launch/rank_environment.h"

#include <rdd/mpi_init.h>
#include <stdlib.h>
#include <strings.h>

/* LeakSanitizer's, if it is linked. MPI never frees much of what it allocates at start. */
extern void __lsan_disable(void) __attribute__((weak));
extern void __lsan_enable(void) __attribute__((weak));

/* Open MPI 5 sets this for mpirun --with-ft ulfm. */
bool mpi_has_fault_tolerance(void) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
    const char *enabled = getenv("OMPI_MCA_mpi_ft_enable");
    return enabled && (*enabled == '1' || *enabled == 't');
#else
    return false;
#endif
}

/* Open MPI's search for fast networks takes longer than the rest of start-up, and a handshake on
 * one host needs only shared memory. The two parameters are set together or not at all, because a
 * site's choice for one may not work with ours for the other. Every rank must choose alike, and
 * only those on one host are sure to have the same environment. */
static bool choose_shared_memory(void) {
    const char *transport = getenv("RDD_TRANSPORT");
    if ((transport && strcasecmp(transport, "mpi") == 0) || getenv("OMPI_MCA_pml") ||
        getenv("OMPI_MCA_btl"))
        return false;
    setenv("OMPI_MCA_pml", "ob1", 1);
    setenv("OMPI_MCA_btl", "self,vader", 1);
    return true;
}

struct exchange mpi_session_open(void) {
    uint32_t on_host = number_in_variable("OMPI_COMM_WORLD_LOCAL_SIZE"); /* set by mpirun only */
    uint32_t in_all = rank_environment_read().size;
    bool chose = on_host && on_host == in_all && choose_shared_memory();
    /* MPI_Finalize must not wait for ranks that have died. */
    if (mpi_has_fault_tolerance()) setenv("OMPI_MCA_async_mpi_finalize", "1", 0);
    mark_program_exit_handlers();
    int level;
    if (__lsan_disable) __lsan_disable();
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    if (__lsan_enable) __lsan_enable();
    if (chose) {
        unsetenv("OMPI_MCA_pml");
        unsetenv("OMPI_MCA_btl");
    }
    rank_environment_clear();
    return exchange_over(MPI_COMM_WORLD, on_host && on_host < in_all);
}

static void refuse_after_rdd_start(void) {
    if (!launch_was_started()) return;
    fputs("rdd: " MISPLACED_MPI_INIT "\n", stderr);
    exit(EXIT_FAILURE);
}

int rdd__mpi_init(int *argc, char ***argv) {
    refuse_after_rdd_start();
    return MPI_Init(argc, argv);
}

int rdd__mpi_init_thread(int *argc, char ***argv, int required, int *provided) {
    refuse_after_rdd_start();
    return MPI_Init_thread(argc, argv, required, provided);
}
