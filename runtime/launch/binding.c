#include "runtime/launch/binding.h"

#include "runtime/launch/launchers.h"
#include "runtime/launch/process.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* The caller frees it. A long command is cut short, which loses only the program's arguments. */
static char **parents_command(void) {
    char text[16 * KIB];
    snprintf(text, sizeof text, "/proc/%d/cmdline", getppid());
    FILE *file = fopen(text, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (file) fclose(file);
    return split_words(text, size);
}

/* A wrapper such as taskset may have bound this process on purpose. And where a batch system does
 * not confine mpirun to the job's cores, its default is all that keeps ranks off the others. */
bool binding_is_mpiruns_default(void) {
    if (!getenv("OMPI_COMMAND") || in_allocation_other_than_slurms()) return false;
    char **words = parents_command();
    struct run_request request = {0};
    bool is_default = *words && run_request_parse(&request, words + 1, &(struct error){0}) &&
                      !request.binds &&
                      strcmp(basename(*request.program), basename(*original_arguments())) == 0;
    run_request_fini(&request);
    free(words);
    return is_default;
}

void binding_take_launchers_cores(void) {
    cpu_set_t cores;
    if (sched_getaffinity(getppid(), sizeof cores, &cores) == 0)
        sched_setaffinity(0, sizeof cores, &cores);
}
