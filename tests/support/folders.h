/* Files for tests. Each test has a temporary folder of its own, removed when it ends. Every string
 * returned here lasts until then too, and a failure fails the test. The test's main thread. */
#ifndef SUPPORT_FOLDERS_H
#define SUPPORT_FOLDERS_H

#include <stddef.h>
#include <stdint.h>

char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

const char *test_folder(void);
/* `name` inside the test's folder. An absolute path stays as it is, here and below. */
const char *test_path(const char *name);
/* These return the absolute path. */
const char *test_mkdir(const char *name);
const char *test_write(const char *name, const char *text);
const char *test_write_bytes(const char *name, const void *data, size_t size);
/* The contents of every file that matches a glob, such as "out/part-*", joined in name order. */
char *test_read(const char *pattern);
/* The paths that match a glob, a line each. */
char *test_list(const char *pattern);

/* How often `part` is in `text`. */
size_t count_occurrences(const char *text, const char *part);

/* A number from the environment, such as LIBRDD_TEST_SEED. */
uint64_t test_setting(const char *name, uint64_t otherwise);

const char *source_path(const char *name);
/* Inside the build whose programs are under test: $LIBRDD_TEST_BUILD, or else this suite's own. */
const char *build_path(const char *name);

#endif
