/* A measuring stick: each workload as a single-purpose two-thread x86-64 program, with no runtime,
 * no fault tolerance and no input checks. It is right only on the files that gen.c writes, so none
 * of it belongs in the library. */
#ifndef BASELINE_H
#define BASELINE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 2, ITERATIONS = 10 };

struct input {
    size_t size;
    const char *cut[THREADS + 1]; /* thread t has the lines from cut[t] to cut[t + 1] */
    const char *output_folder;
};

/* Zeroed huge pages, never freed. */
void *reserve(size_t size) __attribute__((malloc));
FILE *open_part(const struct input *input, int number);

void wordcount(const struct input *input);
void sort(const struct input *input);
void pagerank(const struct input *input);
void kmeans(const struct input *input);
void logreg(const struct input *input);
void scan(const struct input *input);

#endif
