#include "baseline.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *reserve(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

FILE *open_part(const struct input *input, int number) {
    static char buffers[THREADS][1 << 20];
    char path[PATH_MAX];
    mkdir(input->output_folder, 0777);
    snprintf(path, sizeof path, "%s/part-%05d", input->output_folder, number);
    FILE *part = fopen(path, "w");
    if (!part) {
        perror(path);
        exit(1);
    }
    setvbuf(part, buffers[number], _IOFBF, sizeof buffers[number]);
    return part;
}

static struct input map_input(int file, size_t size, const char *output_folder) {
    /* Mapped over a longer region, so vector loads may run past the end. */
    const char *data = mmap(reserve(size + 8192), size, PROT_READ,
                            MAP_PRIVATE | MAP_FIXED | MAP_POPULATE, file, 0);
    const char *middle = memchr(data + size / 2, '\n', size - size / 2);
    return (struct input){size, {data, middle + 1, data + size}, output_folder};
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(const struct input *input);
    } workloads[] = {{"wordcount", wordcount}, {"sort", sort},     {"pagerank", pagerank},
                     {"kmeans", kmeans},       {"logreg", logreg}, {"scan", scan}};
    struct stat status;
    int file = argc > 2 ? open(argv[2], O_RDONLY) : -1;
    bool readable = file >= 0 && fstat(file, &status) == 0;
    for (size_t i = 0; readable && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) != 0) continue;
        struct input input = map_input(file, (size_t)status.st_size, argc > 3 ? argv[3] : "out");
        workloads[i].run(&input);
        return 0;
    }
    fputs("usage: baseline wordcount|sort|pagerank|kmeans|logreg|scan IN [OUT]\n", stderr);
    return 2;
}
