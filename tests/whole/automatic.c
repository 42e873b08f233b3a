#include "support/job.h"

#define RUN(...) JOB_RUN(.program = "automatic", __VA_ARGS__)
#define SMALL_BUDGET .executors = 1, .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=10M")

Test(automatic, a_local_checkpoint_frees_its_ancestors_and_survives_one_loss) {
    RUN(.arguments = LIST("local_checkpoint"), .executors = 2);
}

Test(automatic, an_executor_fetches_a_node_that_it_has_forgotten) {
    RUN(.arguments = LIST("forgotten_nodes"), SMALL_BUDGET);
}
