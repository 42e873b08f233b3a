#include "support/job.h"

#define RUN(...) JOB_RUN(.program = "automatic", __VA_ARGS__)
#define SMALL_BUDGET \
    .executors = 1, .seconds = 20, .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=10M")

Test(automatic, a_loop_that_releases_nothing_does_not_fill_the_disk_and_still_recovers) {
    RUN(.arguments = LIST("shuffled_rounds", "NONE", "eager"), SMALL_BUDGET);
    RUN(.arguments = LIST("shuffled_rounds", "AUTO", "eager"), SMALL_BUDGET);
}

Test(automatic, one_job_of_many_shuffles_does_not_fill_the_disk) {
    RUN(.arguments = LIST("shuffled_rounds", "NONE", "lazy"), SMALL_BUDGET);
}

Test(automatic, the_shuffled_input_of_a_loop_is_not_dropped) {
    RUN(.arguments = LIST("reused_input"), SMALL_BUDGET);
}

Test(automatic, a_local_checkpoint_frees_its_ancestors_and_survives_one_loss) {
    RUN(.arguments = LIST("local_checkpoint"), .executors = 2);
}

Test(automatic, an_executor_fetches_a_node_that_it_has_forgotten) {
    RUN(.arguments = LIST("forgotten_nodes"), SMALL_BUDGET);
}
