/* What C++ programs need beyond C: exceptions become task failures, and an environment that owns
 * memory does not compile. Part of <rdd.h>; nothing here is for direct use. */
#ifndef RDD_CXX_H
#define RDD_CXX_H

/* clang-format off */
#if defined(__cplusplus) && defined(__cpp_exceptions)
#include <cstdlib>
#include <cxxabi.h>
#include <exception>
#include <typeinfo>

/* Call it while an exception is being handled. */
static inline void rdd__fail_with_exception(rdd_task *task) {
    const std::type_info *type = abi::__cxa_current_exception_type();
    char *readable = type ? abi::__cxa_demangle(type->name(), NULL, NULL, NULL) : NULL;
    const char *name = readable ? readable : "an exception";
    try {
        throw;
    } catch (const std::exception &exception) {
        rdd_fail(task, "it threw %s: %s", name, exception.what());
    } catch (const char *text) {
        rdd_fail(task, "it threw \"%s\"", text);
    } catch (...) {
        rdd_fail(task, "it threw %s", name);
    }
    std::free(readable);
}

/* Each function's loop catches its own exceptions, so that none unwinds the library's frames. */
#define RDD__CATCHING(...) try { __VA_ARGS__ } catch (...) { rdd__fail_with_exception(task); }

static inline void rdd__call_catching(void (*call)(rdd_task *), rdd_task *task) {
    RDD__CATCHING(call(task);)
}
#define RDD__HOOK_CALLER rdd__call_catching
#else
#define RDD__CATCHING(...) __VA_ARGS__
#define RDD__HOOK_CALLER NULL
#endif

#ifdef __cplusplus
#include <type_traits>

extern "C++" {
/* std::string_view and std::span have no destructor, so they are known by their members. */
template <class T, class = void> struct rdd__is_string_view : std::false_type {};
template <class T>
struct rdd__is_string_view<T, decltype(void(&T::remove_prefix))> : std::true_type {};
template <class T, class = void> struct rdd__is_span : std::false_type {};
template <class T> struct rdd__is_span<T, decltype(void(&T::size_bytes))> : std::true_type {};

template <class Variable> constexpr size_t rdd__flat_size(const Variable &) {
    typedef typename std::remove_cv<typename std::remove_all_extents<Variable>::type>::type T;
    static_assert(std::is_trivially_destructible<T>::value && !std::is_polymorphic<T>::value &&
                      !std::is_pointer<T>::value && !std::is_same<T, rdd_bytes>::value &&
                      !rdd__is_string_view<T>::value && !rdd__is_span<T>::value,
                  "this type holds a pointer, which means nothing on an executor; pass its "
                  "contents, as in rdd_with(fn, v.data(), v.size() * sizeof v[0])");
    return sizeof(Variable);
}
}
#define RDD__FLAT_SIZE(v) rdd__flat_size(v)
#endif
/* clang-format on */

#endif
