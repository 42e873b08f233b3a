#include "storage/formats/listing.h"
#include "runtime/base/alloc.h"
#include "runtime/base/random.h"
#include "storage/formats/dataset.h"
#include "storage/formats/scanner.h"
#include "support/job.h"

#include <sys/fsuid.h>
#include <unistd.h>
#include <zlib.h>

static struct buffer listed;
static struct error error;
static bool lists_whole_files;

static void free_listed(void) { buffer_fini(&listed); }

TestSuite(listing, .fini = free_listed);

static const struct file_set *list(const char *path) {
    struct file_list files = {0};
    const struct file_set *set = NULL;
    if (list_files(test_folder(), path, CONTENT_TEXT, &files, &error)) {
        array_each (file, &files.files) file->splittable &= !lists_whole_files;
        set = file_set_pack(files.files.items, files.files.count, &listed);
    }
    file_list_fini(&files);
    return set;
}

static const char *names(const char *path) {
    const struct file_set *set = list(path);
    cr_assert_not_null(set, "%s", error.message);
    const char *joined = "";
    for (uint64_t i = 0; i < set->count; i++)
        joined =
            test_format("%s%s ", joined, file_set_get(set, i).path + strlen(test_folder()) + 1);
    return joined;
}

static const char *refusal(const char *path) {
    cr_assert_null(list(path));
    return error.message;
}

Test(listing, takes_files_folders_globs_and_lists) {
    test_mkdir("d");
    test_mkdir("empty");
    for (const char *const *name = LIST("d/b", "d/B", "d/a", "d/_SUCCESS", "d/.crc", "x,y", "[z]");
         *name; name++)
        test_write(*name, "text");
    cr_assert_str_eq(names("d/"), "d/B d/a d/b ");
    cr_assert_str_eq(names("d/*"), "d/B d/a d/b ");
    cr_assert_str_eq(names("d/{b,a},d/_SUCCESS,[c-d]"), "d/a d/b d/_SUCCESS d/B d/a d/b ");
    cr_assert_str_eq(names("x,y"), "x,y ");
    cr_assert_str_eq(names("[z]"), "[z] ");
    cr_assert_str_eq(names("empty"), "");
}

Test(listing, says_why_a_path_cannot_be_read) {
    test_mkdir("d");
    test_mkdir("d/inner");
    cr_assert_eq(mkfifo(test_path("fifo"), 0600), 0);
    assert_contains(refusal("missing"), "missing: No such file");
    assert_contains(refusal("*.txt"), "no file matches");
    assert_contains(refusal("d"), "inner: it is a folder");
    assert_contains(refusal("fifo"), "pipe or a device");
    assert_contains(refusal("hdfs://cluster/data"), "URLs");
    assert_contains(refusal(""), "empty");
}

Test(listing, a_glob_skips_hidden_folders_unless_it_names_them) {
    for (const char *const *folder = LIST("in", "in/a", "in/_temporary", "in/.old", "in/_id=1");
         *folder; folder++) {
        test_mkdir(*folder);
        if (strchr(*folder, '/')) test_write(test_format("%s/p", *folder), "text");
    }
    cr_assert_str_eq(names("in/*/p*"), "in/_id=1/p in/a/p ");
    cr_assert_str_eq(names("in/_temporary/*"), "in/_temporary/p ");
}

Test(listing, a_glob_that_crosses_an_unreadable_folder_names_it) {
    for (const char *const *folder = LIST("in", "in/a", "in/b", "in/_private"); *folder; folder++)
        cr_assert_eq(chmod(test_mkdir(*folder), 0755), 0);
    cr_assert(chmod(test_write("in/a/p", "text"), 0644) == 0 && chmod(test_folder(), 0755) == 0);
    cr_assert_eq(chmod(test_path("in/_private"), 0), 0);
    cr_assert_eq(chmod(test_path("in/b"), 0), 0);
    setfsuid(65534); /* root could read anything */
    const char *listing = test_format("%s", refusal("in/*/p*")),
               *looking = test_format("%s", refusal("in/*/p"));
    setfsuid(getuid());
    cr_assert_eq(chmod(test_path("in/b"), 0755), 0);
    setfsuid(65534);
    bool passes_hidden_folder = list("in/*/p*");
    setfsuid(getuid());
    cr_assert_eq(chmod(test_path("in/_private"), 0755), 0);
    assert_contains(listing, "in/b: Permission denied");
    assert_contains(looking, "in/b/p: Permission denied");
    cr_assert(passes_hidden_folder, "%s", error.message);
}

static void assert_covered(const struct file_set *set, uint32_t partitions) {
    uint64_t index = 0, offset = 0;
    for (uint32_t i = 0; i < partitions; i++) {
        struct file_walk walk = file_walk(set, i, partitions);
        for (struct file_range range; file_walk_next(&walk, &range);) {
            struct pinned_file file = file_set_get(set, index);
            cr_assert(range.file == index && range.start == offset);
            offset = range.end >= file.length ? 0 : range.end;
            index += offset == 0;
            cr_assert(offset == 0 || file.splittable);
        }
    }
    cr_assert_eq(index, set->count, "%u partitions", partitions);
}

static void make_sized(const char *name, uint64_t size) {
    cr_assert_eq(truncate(test_write(name, ""), (off_t)size), 0);
}

Test(listing, any_partition_count_covers_each_byte_once_in_order) {
    uint64_t seed = 7;
    for (int i = 0; i < 12; i++)
        make_sized(test_format("%d%s", i, i % 5 ? "" : ".gz"),
                   random_next(&seed) % 1000000 >> 2 * i);
    for (int whole = 0; whole < 2; whole++) {
        lists_whole_files = whole;
        const struct file_set *set = list(".");
        for (uint32_t partitions = 1; partitions < 3000; partitions += 1 + partitions / 2)
            assert_covered(set, partitions);
    }
}

static uint32_t partitions_for(const char *path, uint32_t asked, uint64_t memory) {
    return file_set_partitions(list(path), (struct split_request){asked, 6, memory});
}

Test(listing, the_default_partition_count_follows_the_data_and_the_cluster) {
    make_sized("large", 1000 * MIB);
    make_sized("large.gz", 1000 * MIB);
    test_mkdir("small");
    for (int i = 0; i < 200; i++) make_sized(test_format("small/%d", i), 100);
    cr_assert_eq(partitions_for("large", 0, 64 * MIB), 66);
    cr_assert_eq(partitions_for("large", 0, 64 * GIB), 6);
    cr_assert_eq(partitions_for("large", 5, GIB), 5);
    cr_assert_eq(partitions_for("large.gz", 5, GIB), 1);
    cr_assert_eq(partitions_for("small", 0, GIB), 6);
    cr_assert_eq(partitions_for("small/1", 0, GIB), 1);
}

/* The file's text, or else why it was refused. */
static const char *read_all(struct pinned_file file, uint64_t offset) {
    struct file_reader reader;
    struct scanner scanner = {0};
    bool ok = file_open(&reader, &file, &error) && scanner_init(&scanner, &reader, CONTENT_TEXT) &&
              scanner_jump(&scanner, offset);
    const char *text =
        ok ? test_format("%.*s", (int)scanner.text.size, scanner.text.data) : error.message;
    scanner_fini(&scanner);
    file_close(&reader);
    cr_assert(!reader.may_retry);
    return text;
}

static struct pinned_file pin(const char *name) { return file_set_get(list(name), 0); }

Test(listing, gzip_is_read_to_its_last_member_or_refused) {
    for (const char *const *part = LIST("one\n", "", "two\n"); *part; part++) {
        gzFile file = gzopen(test_path("a.gz"), "ab");
        cr_assert(gzputs(file, *part) >= 0 && gzclose(file) == Z_OK);
    }
    cr_assert_str_eq(read_all(pin("a.gz"), 0), "one\ntwo\n");
    off_t size = (off_t)pin("a.gz").size;
    cr_assert_eq(truncate(test_path("a.gz"), size + 100), 0);
    cr_assert_str_eq(read_all(pin("a.gz"), 0), "one\ntwo\n");
    cr_assert_eq(truncate(test_path("a.gz"), size - 1), 0);
    assert_contains(read_all(pin("a.gz"), 0), "truncated");
    cr_assert_eq(rename(test_path("a.gz"), test_path("a")), 0);
    assert_contains(read_all(pin("a"), 0), "as gzip: it is truncated");
    test_write("empty.gz", "");
    assert_contains(read_all(pin("empty.gz"), 0), "as gzip: it is empty");
    test_write("plain.gz", "not gzip");
    assert_contains(read_all(pin("plain.gz"), 0), "as gzip");
}

Test(listing, foreign_formats_are_named_from_any_offset) {
    test_write_bytes("wide", "\xff\xfeh\0i\0", 6);
    assert_contains(read_all(pin("wide"), 0), "UTF-16");
    assert_contains(read_all(pin("wide"), 4), "UTF-16");
    test_write("packed", "BZh91AY&SY...");
    assert_contains(read_all(pin("packed"), 0), "bzip2");
    gzFile archive = gzopen(test_path("a.tar.gz"), "wb");
    char header[512] = "name";
    strcpy(header + 257, "ustar  ");
    cr_assert(gzwrite(archive, header, sizeof header) > 0 && gzclose(archive) == Z_OK);
    assert_contains(read_all(pin("a.tar.gz"), 0), "a tar archive");
    test_write("packed", "BZh is only a word here");
    cr_assert_str_eq(read_all(pin("packed"), 19), "here");
}

Test(listing, a_changed_file_is_refused) {
    test_write("a", "old");
    struct pinned_file file = pin("a");
    test_write("a", "newer");
    assert_contains(read_all(file, 0), "rdd_refresh");
    cr_assert_eq(unlink(file.path), 0);
    assert_contains(read_all(file, 0), "is gone");
}

Test(listing, a_manifest_with_any_byte_changed_or_cut_is_refused) {
    struct manifest_part part = {48, 7};
    struct manifest manifest = {
        rdd_text("signature"), rdd_text("i64"), {(char *)&part, sizeof part}};
    manifest_encode(&manifest, &listed);
    cr_assert(manifest_decode(buffer_bytes(&listed), &manifest, &error));
    for (size_t i = 0; i < listed.size; i++) {
        cr_assert_not(manifest_decode((rdd_bytes){listed.data, i}, &manifest, &error));
        listed.data[i] ^= 2;
        cr_assert_not(manifest_decode(buffer_bytes(&listed), &manifest, &error));
        if (i == 4) assert_contains(error.message, "version 3");
        listed.data[i] ^= 2;
    }
}
