#include "support/job.h"

#include <locale.h>
#include <rdd.h>
#include <stdlib.h>

Test(locale, numbers_keep_their_point_where_the_custom_is_a_comma) {
    job_wait(JOB_START(.program = "sh",
                       .arguments = LIST("-c", "localedef -i de_DE -f ISO-8859-1 ./comma")));
    setenv("LOCPATH", test_folder(), 1);
    if (!setlocale(LC_NUMERIC, "comma")) cr_skip_test("localedef cannot make a German locale");
    cr_assert_eq(strtod("0.5", NULL), 0);
    double value;
    char text[RDD_NUMBER_SIZE];
    /* Too many digits for any way but the C library's. */
    cr_assert(rdd_parse_f64(rdd_text("0.50000000000000000000000001"), &value) && value == 0.5);
    rdd_format_f64(text, value);
    cr_assert_str_eq(text, "0.5");
}
