/* Compiles the C in README.md and docs/. CONTRIBUTING.md has the rules for fragments. */
#include "runtime/base/buffer.h"
#include "support/job.h"

static const char headers[] = "#include <rdd.h>\n#include <inttypes.h>\n#include <math.h>\n"
                              "#include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>\n";

/* A page's fragments make one file, with each fragment's statements inside the last one's scope. */
struct fragments {
    struct buffer definitions;
    struct buffer statements;
    size_t scopes;
};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return end + (*end != 0);
}

static bool starts_definition(const char *line) {
    for (const char *const *start = LIST("static ", "typedef ", "enum ", "#", "RDD_"); *start;
         start++)
        if (starts_with(line, *start)) return true;
    return starts_with(line, "struct ") && starts_with(strchrnul(line + 7, ' '), " {");
}

static void add_fragment(struct fragments *page, const char *path, size_t number,
                         const char *code) {
    struct buffer *to = &page->statements;
    buffer_printf(to, "{\n");
    page->scopes++;
    for (const char *line = code; *line; line = next_line(line), number++) {
        if (!strchr(" \n})/", *line)) {
            to = starts_definition(line) ? &page->definitions : &page->statements;
            buffer_printf(to, "#line %zu \"%s\"\n", number, path);
        }
        buffer_append(to, line, (size_t)(next_line(line) - line));
    }
}

/* Returns the compiler's diagnostics. */
static const char *compile(const char *code) {
    struct job *compiler =
        JOB_START(.program = "mpicc",
                  .arguments =
                      LIST("-std=gnu23", "-fsyntax-only", "-Wall", "-Wno-unused", "-Werror", "-I",
                           source_path("runtime/include"), test_write("page.c", code)),
                  .settings = LIST(own_path()));
    return job_wait(compiler) == 0 ? "" : test_format("%s\n", job_errors(compiler));
}

static const char *compile_fragments(struct fragments *page) {
    for (size_t i = 0; i < page->scopes; i++) buffer_printf(&page->statements, "}");
    const char *code = test_format(
        "%s%.*s\nint page(rdd_context *context, rdd_context *ctx, int argc, char **argv) {\n%.*s\n"
        "return 0; }\n",
        headers, (int)page->definitions.size, page->definitions.data ? page->definitions.data : "",
        (int)page->statements.size, page->statements.data ? page->statements.data : "");
    buffer_fini(&page->definitions);
    buffer_fini(&page->statements);
    return page->scopes ? compile(code) : "";
}

static const char *compile_page(const char *path) {
    static const char given[] = "<!-- given:";
    struct fragments page = {0};
    const char *diagnostics = "";
    size_t number = 1;
    for (const char *line = test_read(path); *line; line = next_line(line), number++) {
        if (starts_with(line, given)) {
            const char *names = line + strlen(given);
            add_fragment(&page, path, number,
                         test_format("%.*s\n", (int)(strstr(names, "-->") - names), names));
        }
        if (!starts_with(line, "```c\n")) continue;
        const char *start = next_line(line);
        const char *end = strstr(line, "\n```");
        cr_assert(end, "%s:%zu: the block has no end", path, number);
        const char *code = test_format("%.*s", (int)(end + 1 - start), start);
        if (strstr(code, "int main("))
            diagnostics =
                test_format("%s%s", diagnostics,
                            compile(test_format("#line %zu \"%s\"\n%s", number + 1, path, code)));
        else
            add_fragment(&page, path, number + 1, code);
    }
    return test_format("%s%s", diagnostics, compile_fragments(&page));
}

Test(documentation, code_in_the_manual_compiles) {
    char *pages = test_format("%s%s", test_list(source_path("README.md")),
                              test_list(source_path("docs/*.md")));
    cr_assert_str_not_empty(pages);
    for (char *path; (path = strsep(&pages, "\n")) && *path;) {
        const char *diagnostics = compile_page(path);
        cr_expect(diagnostics[0] == 0, "%s", diagnostics);
    }
}

Test(documentation, a_mistake_is_reported_at_its_line) {
    const char *page =
        test_write("page.md", "<!-- given: rdd *lines; -->\n```c\n"
                              "static int three(void) {\n    return 3;\n}\n"
                              "rdd *kept = rdd_cache(lines);\n```\n"
                              "```c\nrdd_take(kept, three());\nrdd_kount(kept);\n```\n");
    const char *diagnostics = compile_page(page);
    assert_contains(diagnostics, "page.md:10:");
    cr_assert_eq(count_occurrences(diagnostics, "error:"), 1, "%s", diagnostics);
}

/* At this level GCC cannot inline through a pointer, and it is an error to insist. */
Test(documentation, every_kind_of_function_compiles_for_a_debugger) {
    JOB_RUN(.program = "mpicc",
            .arguments = LIST("-Og", "-D_GNU_SOURCE", "-I", source_path("runtime/include"), "-I",
                              source_path("tests"), "-S", source_path("tests/jobs/operators.c")),
            .settings = LIST(own_path()));
}
