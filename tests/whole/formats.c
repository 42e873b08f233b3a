/* Binary and compressed formats, and file systems that are shared. */
#include "support/job.h"

#define FORMATS(...) JOB_START(.program = "formats", .arguments = LIST(__VA_ARGS__))

Test(formats, executors_write_one_file_side_by_side) { job_succeeds(FORMATS("one_file")); }
Test(formats, gzip_and_zstd_read_back_whole_or_are_refused) {
    job_succeeds(FORMATS("compression"));
}
Test(formats, bgzf_splits_as_plain_text_does) { job_succeeds(FORMATS("bgzf")); }
Test(formats, a_row_of_a_numpy_array_is_a_record) { job_succeeds(FORMATS("npy")); }
Test(formats, standard_input_is_read_as_the_file_that_it_is) {
    job_succeeds(FORMATS("standard_input"));
}
Test(formats, a_rewritten_file_is_read_afresh_beside_its_old_cache) {
    job_succeeds(FORMATS("a_cached_file_is_rewritten"));
}
Test(formats, a_listing_ignores_attributes_that_a_client_has_cached) {
    job_succeeds(FORMATS("stale_attributes"));
}

Test(formats, one_of_two_saves_wins_where_locks_are_local_to_a_host) {
    struct job *first = FORMATS("save_on_nfs", "1");
    job_await_line(first, "writing");
    struct job *second = FORMATS("save_on_nfs", "2");
    job_await_line(second, "writing");
    test_write("go1", "");
    job_succeeds(first);
    test_write("go2", "");
    job_fails(second, "another save to it finished first");
    cr_assert_str_eq(test_read("nfs/part-*"), "1\n");

    job_succeeds(FORMATS("save_on_nfs", "2", "overwrite"));
    cr_assert_str_eq(test_read("nfs*/part-*"), "2\n");
    cr_assert_str_empty(test_list(".nfs*"));
}
