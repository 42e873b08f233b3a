/* A shared library with a function, and two variables that it reads. */
#include <rdd.h>

int64_t library_factor; /* the program names it, so the linker moves it into the program */
static int64_t library_offset;

RDD_MAP(scale, (i64, i), (i64)) { rdd_emit(i * library_factor + library_offset); }

rdd *library_scale(rdd *numbers, int64_t offset);

rdd *library_scale(rdd *numbers, int64_t offset) {
    library_offset = offset;
    return rdd_map(numbers, scale);
}
