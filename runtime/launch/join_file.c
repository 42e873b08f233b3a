#include "runtime/launch/join_file.h"

#include "runtime/base/alloc.h"
#include "runtime/base/hex.h"
#include "runtime/launch/process.h"

#include <errno.h>
#include <fcntl.h>
#include <rdd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING_START "librdd join file "
#define HEADING HEADING_START RDD_VERSION

enum { HEADING_WORD, CONTACT_WORD, DIRECTORY_WORD, PROGRAM_WORD, FIRST_ARGUMENT };

/* The kernel passes no longer command line. */
#define LARGEST_FILE (8 * MIB)

static void put_word(FILE *file, const char *word) { fwrite(word, 1, strlen(word) + 1, file); }

static bool write_words(int descriptor, const struct contact *contact) {
    FILE *file = fdopen(descriptor, "w");
    if (!file) return false;
    char encoded[2 * sizeof *contact + 1];
    hex_encode(contact, sizeof *contact, encoded);
    char path[PATH_MAX];
    put_word(file, HEADING);
    put_word(file, encoded);
    put_word(file, original_directory() ? original_directory() : "/");
    put_word(file, own_program(path));
    for (char *const *argument = original_arguments(); *argument; argument++)
        put_word(file, *argument);
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

/* A slip of the setting must not cost the user a file. */
static bool may_replace(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0) return true;
    if (!S_ISREG(status.st_mode)) return false;
    char start[sizeof HEADING_START] = "";
    FILE *file = fopen(path, "re");
    bool is_empty = file && fread(start, 1, sizeof start - 1, file) == 0;
    if (file) fclose(file);
    return is_empty || strcmp(start, HEADING_START) == 0;
}

bool join_file_write(const char *path, const struct contact *contact, struct error *error) {
    if (!may_replace(path))
        return fail(error, "RDD_JOIN_FILE=%s exists and is not a join file; choose another name",
                    path);
    char *temporary = xformat("%s.XXXXXX", path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    bool written =
        descriptor >= 0 && write_words(descriptor, contact) && rename(temporary, path) == 0;
    if (!written) error_set(error, "cannot write RDD_JOIN_FILE=%s: %s", path, strerror(errno));
    if (!written && descriptor >= 0) unlink(temporary);
    free(temporary);
    return written;
}

/* `rdd join` runs the program that the file names, so nobody else may have had a hand in it. */
static char **read_words(int descriptor, const char *path, struct error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH)) {
        error_set(error, "%s must belong to you, and be writable by nobody else", path);
        return NULL;
    }
    size_t size = MIN((size_t)status.st_size, LARGEST_FILE);
    char *text = xmalloc(size + 1);
    ssize_t got = read(descriptor, text, size);
    char **words = split_words(text, (size_t)MAX(got, 0));
    free(text);
    return words;
}

static bool parse_words(char **words, const char *path, struct join_file *file,
                        struct error *error) {
    size_t count = 0;
    while (words[count]) count++;
    if (count <= FIRST_ARGUMENT || strncmp(*words, HEADING_START, strlen(HEADING_START)) != 0)
        return fail(error, "%s is not a file that RDD_JOIN_FILE made", path);
    *file = (struct join_file){.directory = words[DIRECTORY_WORD],
                               .program = words[PROGRAM_WORD],
                               .arguments = words + FIRST_ARGUMENT,
                               .words = words};
    return (strcmp(words[HEADING_WORD], HEADING) == 0 &&
            hex_decode(words[CONTACT_WORD], &file->contact, sizeof file->contact)) ||
           fail(error, "%s is from another version of librdd; use that version's rdd command",
                path);
}

bool join_file_read(const char *path, struct join_file *file, struct error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return fail(error, "cannot read %s: %s; it exists while a job runs with RDD_JOIN_FILE set",
                    path, strerror(errno));
    char **words = read_words(descriptor, path, error);
    close(descriptor);
    if (words && parse_words(words, path, file, error)) return true;
    free(words);
    return false;
}

void join_file_remove(const char *path, const struct contact *contact) {
    struct join_file file;
    if (!join_file_read(path, &file, &(struct error){0})) return;
    if (memcmp(&file.contact.secret, &contact->secret, sizeof contact->secret) == 0) unlink(path);
    free(file.words);
}
