/* Preprocessor plumbing behind the function and struct macros. Nothing here is for direct use. */
#ifndef RDD_MACROS_H
#define RDD_MACROS_H

/* clang-format off */
#ifdef __cplusplus
#define RDD__BEGIN extern "C" {
#define RDD__END }
#else
#define RDD__BEGIN
#define RDD__END
#endif

#define RDD_API __attribute__((visibility("default")))
#define RDD__UNUSED __attribute__((unused))
#define RDD__INLINE static inline __attribute__((always_inline, unused))
/* For a function that is called through a constant pointer. Forcing that inline is an error at -Og. */
#define RDD__INDIRECT static inline __attribute__((unused))
#define RDD__CONSTANT static const RDD__UNUSED
#define RDD__PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define RDD__UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(__clang_analyzer__)
#define RDD__SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define RDD__SANITIZED 1
#endif
#endif

/* Like sizeof, but a pointer or an rdd_bytes does not compile. Type class 5 is both pointers and
 * arrays; the comma operator tells them apart, since it turns an array into a pointer. C++ has its
 * own version in cxx.h. */
#ifndef __cplusplus
#define RDD__HAS_TYPE(v, T) __builtin_types_compatible_p(__typeof__(v), T)
#define RDD__FLAT_SIZE(v) (sizeof(v) + 0 * sizeof(struct { \
    _Static_assert(!RDD__HAS_TYPE(v, rdd_bytes) && \
                   !(__builtin_classify_type(v) == 5 && RDD__HAS_TYPE(v, __typeof__((void)0, (v)))), \
                   "a pointer means nothing on an executor; use rdd_with(fn, pointer, size)"); \
    char unused; }))
#endif

#define RDD__OPEN(...) __VA_ARGS__
#define RDD__CALL(macro, ...) macro(__VA_ARGS__)
#define RDD__JOIN(a, b) RDD__JOIN_NOW(a, b)
#define RDD__JOIN_NOW(a, b) a##b
#define RDD__COUNT(...) \
    RDD__PICK(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define RDD__PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count

/* m(x, index, item) for each item. */
#define RDD__EACH(m, x, ...) RDD__JOIN(RDD__EACH_, RDD__COUNT(__VA_ARGS__))(m, x, 0, __VA_ARGS__)
#define RDD__EACH_1(m, x, i, a) m(x, i, a)
#define RDD__EACH_2(m, x, i, a, ...) m(x, i, a) RDD__EACH_1(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_3(m, x, i, a, ...) m(x, i, a) RDD__EACH_2(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_4(m, x, i, a, ...) m(x, i, a) RDD__EACH_3(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_5(m, x, i, a, ...) m(x, i, a) RDD__EACH_4(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_6(m, x, i, a, ...) m(x, i, a) RDD__EACH_5(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_7(m, x, i, a, ...) m(x, i, a) RDD__EACH_6(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_8(m, x, i, a, ...) m(x, i, a) RDD__EACH_7(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_9(m, x, i, a, ...) m(x, i, a) RDD__EACH_8(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_10(m, x, i, a, ...) m(x, i, a) RDD__EACH_9(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_11(m, x, i, a, ...) m(x, i, a) RDD__EACH_10(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_12(m, x, i, a, ...) m(x, i, a) RDD__EACH_11(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_13(m, x, i, a, ...) m(x, i, a) RDD__EACH_12(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_14(m, x, i, a, ...) m(x, i, a) RDD__EACH_13(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_15(m, x, i, a, ...) m(x, i, a) RDD__EACH_14(m, x, i + 1, __VA_ARGS__)
#define RDD__EACH_16(m, x, i, a, ...) m(x, i, a) RDD__EACH_15(m, x, i + 1, __VA_ARGS__)

/* m(x, index, type, name) for each type and name. */
#define RDD__PAIRS(m, x, ...) RDD__JOIN(RDD__PAIRS_, RDD__COUNT(__VA_ARGS__))(m, x, 0, __VA_ARGS__)
#define RDD__PAIRS_2(m, x, i, T, v) m(x, i, T, v)
#define RDD__PAIRS_4(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_2(m, x, i + 1, __VA_ARGS__)
#define RDD__PAIRS_6(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_4(m, x, i + 1, __VA_ARGS__)
#define RDD__PAIRS_8(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_6(m, x, i + 1, __VA_ARGS__)
#define RDD__PAIRS_10(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_8(m, x, i + 1, __VA_ARGS__)
#define RDD__PAIRS_12(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_10(m, x, i + 1, __VA_ARGS__)
#define RDD__PAIRS_14(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_12(m, x, i + 1, __VA_ARGS__)
#define RDD__PAIRS_16(m, x, i, T, v, ...) m(x, i, T, v) RDD__PAIRS_14(m, x, i + 1, __VA_ARGS__)

/* m(x, index, type, name) for each type, with made-up names. */
#define RDD__TYPES(m, x, ...) RDD__JOIN(RDD__TYPES_, RDD__COUNT(__VA_ARGS__))(m, x, 0, __VA_ARGS__)
#define RDD__TYPES_1(m, x, i, T) m(x, i, T, rdd__1)
#define RDD__TYPES_2(m, x, i, T, ...) m(x, i, T, rdd__2) RDD__TYPES_1(m, x, i + 1, __VA_ARGS__)
#define RDD__TYPES_3(m, x, i, T, ...) m(x, i, T, rdd__3) RDD__TYPES_2(m, x, i + 1, __VA_ARGS__)
#define RDD__TYPES_4(m, x, i, T, ...) m(x, i, T, rdd__4) RDD__TYPES_3(m, x, i + 1, __VA_ARGS__)
#define RDD__TYPES_5(m, x, i, T, ...) m(x, i, T, rdd__5) RDD__TYPES_4(m, x, i + 1, __VA_ARGS__)
#define RDD__TYPES_6(m, x, i, T, ...) m(x, i, T, rdd__6) RDD__TYPES_5(m, x, i + 1, __VA_ARGS__)
#define RDD__TYPES_7(m, x, i, T, ...) m(x, i, T, rdd__7) RDD__TYPES_6(m, x, i + 1, __VA_ARGS__)
#define RDD__TYPES_8(m, x, i, T, ...) m(x, i, T, rdd__8) RDD__TYPES_7(m, x, i + 1, __VA_ARGS__)
/* clang-format on */

#endif
