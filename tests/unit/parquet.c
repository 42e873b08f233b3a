#include "storage/formats/parquet/codecs.h"

#include <criterion/criterion.h>

/* An LZ4 block of N < 15 literal bytes is the byte N * 16, and then those. */
Test(parquet, reads_hadoops_lz4_with_several_blocks_to_a_size) {
    const char stored[] = "\0\0\0\5"
                          "\0\0\0\4\x30one"
                          "\0\0\0\3\x20-t"
                          "\0\0\0\2"
                          "\0\0\0\3\x20wo"
                          "\0\0\0\0";
    char page[8] = "";
    rdd_bytes whole = {stored, sizeof stored - 1};
    cr_assert(page_decompress(NULL, PARQUET_LZ4, whole, page, 7));
    cr_assert_str_eq(page, "one-two");
    cr_assert_not(page_decompress(NULL, PARQUET_LZ4, whole, page, 6));
}
