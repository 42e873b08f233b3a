#include "storage/blocks/level.h"

#include <criterion/criterion.h>

Test(level, every_name_parses_back_to_a_valid_level) {
    for (uint32_t i = 0; i < RDD_NAMED_LEVEL_COUNT; i++) {
        rdd_level level;
        struct error error;
        cr_assert(rdd_parse_level(rdd_level_name(rdd_named_level(i)), &level));
        cr_assert_eq(level, rdd_named_level(i));
        cr_assert(level_check(level, &error));
    }
}

Test(level, names_parse_in_any_case_but_only_whole) {
    rdd_level level;
    cr_assert(rdd_parse_level("Memory_and_disk_SER_2", &level));
    cr_assert_eq(level, RDD_MEMORY_AND_DISK_SER_2);
    cr_assert_not(rdd_parse_level("MEMORY", &level));
    cr_assert_not(rdd_parse_level("DISK_ONLY_4", &level));
    cr_assert_not(rdd_parse_level("", &level));
    cr_assert_not(rdd_parse_level("CUSTOM", &level));
}

static void assert_refused(rdd_level level, const char *advice) {
    struct error error;
    cr_assert_not(level_check(level, &error));
    cr_assert_not_null(strstr(error.message, advice), "%s", error.message);
}

Test(level, a_custom_level_that_makes_no_sense_is_refused_with_advice) {
    struct error error;
    cr_assert(level_check(RDD_USE_DISK | RDD_COPIES(RDD_MAX_COPIES), &error));
    cr_assert_str_eq(rdd_level_name(RDD_USE_DISK | RDD_COPIES(4)), "CUSTOM");
    assert_refused(RDD_USE_DISK, "RDD_COPIES");
    assert_refused(RDD_USE_DISK | RDD_COPIES(RDD_MAX_COPIES + 1), "RDD_COPIES");
    assert_refused(RDD_SERIALIZED | RDD_COPIES(1), "RDD_USE_MEMORY");
    assert_refused(RDD_MEMORY_ONLY | RDD_USE_OFF_HEAP, "choose one");
    assert_refused(RDD_MEMORY_ONLY | 64, "flag");
}

Test(level, auto_has_a_name_but_is_not_listed_with_the_levels_of_spark) {
    rdd_level level;
    struct error error;
    cr_assert(rdd_parse_level("auto_2", &level) && level == RDD_AUTO_2);
    cr_assert(level_check(level, &error));
    cr_assert_str_eq(rdd_level_name(RDD_AUTO), "AUTO");
    cr_assert_eq(rdd_named_level(RDD_NAMED_LEVEL_COUNT), RDD_NONE);
    assert_refused(RDD_AUTO | RDD_SERIALIZED, "chooses the form");
}
