/* Which vector instructions this processor has. The default build uses only those that every x86-64
 * or arm64 has; a kernel is also compiled for wider ones, with the same results, and chosen at run
 * time. Any thread. */
#ifndef RUNTIME_BASE_CPU_H
#define RUNTIME_BASE_CPU_H

#include <rdd/macros.h>
#include <stdbool.h>
#include <stdint.h> /* and with it __GLIBC__ */

enum cpu_level { CPU_BASELINE, CPU_AVX2, CPU_AVX512 };

#ifdef __x86_64__
#define FOR_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt")))
#define FOR_AVX512                                                                       \
    __attribute__((target("avx2,fma,bmi,bmi2,popcnt,avx512f,avx512bw,avx512cd,avx512dq," \
                          "avx512vl")))

static inline enum cpu_level cpu_level(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") ||
        !__builtin_cpu_supports("fma"))
        return CPU_BASELINE;
    /* Every processor with BW has the other sets that FOR_AVX512 names. */
    return __builtin_cpu_supports("avx512bw") ? CPU_AVX512 : CPU_AVX2;
}
#else
#define FOR_AVX2
#define FOR_AVX512

static inline enum cpu_level cpu_level(void) { return CPU_BASELINE; }
#endif

/* For a function whose loops the compiler vectorises by itself. The loader picks one of two copies,
 * which it does too early for a sanitizer. It must be static, or GCC exports it. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(RDD__SANITIZED)
#define WIDER_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDER_VECTORS
#endif

#endif
