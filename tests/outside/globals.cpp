// Globals of a C++ program, and of the library in globals_library.c.
#include <rdd.h>

#include <array>
#include <iostream>
#include <vector>

extern "C" {
extern int64_t library_factor;
rdd *library_scale(rdd *numbers, int64_t offset);
}

namespace model {
std::array<int64_t, 2> bias;
std::vector<int64_t> weights;

const std::vector<int64_t> &ones() {
    static const std::vector<int64_t> built_on_first_use(100, 1);
    return built_on_first_use;
}
} // namespace model

RDD_MAP(add_bias, (i64, i), (i64)) {
    std::cout.flush();
    rdd_emit(i + model::bias[1] + model::ones()[i]);
}

RDD_MAP(weigh, (i64, i), (i64)) { rdd_emit(model::weights[i]); }

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    std::cout << "sum ";
    model::bias[1] = 50 * model::ones()[0];
    library_factor = 2;
    rdd *numbers = rdd_range(context, 0, 10, 1, 2);
    int64_t sum = 0;
    rdd_fold(library_scale(rdd_map(numbers, add_bias), 2), RDD_ONE(i64, &sum), RDD_SUM);
    std::cout << sum << std::endl;

    model::weights.assign(100000, 1);
    if (rdd_count(rdd_map(numbers, weigh)) < 0) std::cout << rdd_error(context) << std::endl;
    return rdd_stop(context);
}
