#include "support/job.h"

Test(arrow, a_table_goes_out_in_the_specified_layout) {
    JOB_RUN(.program = "arrow", .arguments = LIST("exported"));
}

Test(arrow, a_table_comes_back_the_same_and_so_does_an_error) {
    JOB_RUN(.program = "arrow", .arguments = LIST("round_trip"));
}

Test(arrow, other_layouts_come_in_with_their_offsets) {
    JOB_RUN(.program = "arrow", .arguments = LIST("imported"));
}
