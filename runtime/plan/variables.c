/* Everything in a module's writable sections is a variable of the program's, unless its section,
 * its symbol or a copy relocation shows otherwise. A stripped module still has its sections and
 * relocations, so it loses only the names, and the knowledge of which statics are a function's. */
#include "runtime/plan/variables.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__aarch64__)
enum { COPY_RELOCATION = R_AARCH64_COPY };
#else
enum { COPY_RELOCATION = R_X86_64_COPY };
#endif

/* Where symbols overlap, the one that is later in this list decides. */
enum owner { OWNER_PROGRAM, OWNER_FUNCTION, OWNER_OTHER };

struct symbol {
    uint64_t offset;
    uint64_t size;
    const char *name;
    enum owner owner;
};

struct module_file {
    const char *data;
    size_t size;
    const Elf64_Shdr *sections;
    size_t section_count;
    const char *section_names;
    bool by_clang;
    ARRAY(struct symbol) symbols;
};

struct module_list {
    ARRAY(struct dl_phdr_info) list;
};

static bool starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0) return true;
    return false;
}

#define STARTS_WITH(text, ...) starts_with_any(text, (const char *const[]){__VA_ARGS__, NULL})

/* ---- Whose variable a symbol is ---- */

/* Names that only compilers and their libraries may use. Fortran's module variables are the
 * exception. The mangled ones are guards of statics, and members of `std` or of `__name`. */
static bool is_reserved(const char *name) {
    if (STARTS_WITH(name, "_ZN")) name += 3 + strspn(name + 3, "0123456789");
    return STARTS_WITH(name, "__", ".", "_ZGV", "_ZSt") && !strstr(name, "_MOD_");
}

/* C++ mangles a function's static as `_ZZ...`. In C, GCC calls it `name.0` and Clang
 * `function.name`. But to Clang `name.0` is one field of a struct at file scope, and link-time
 * optimisation adds suffixes of its own. */
static bool is_function_static(const char *name, bool by_clang) {
    const char *suffix = strchr(name, '.');
    if (STARTS_WITH(name, "_ZZ")) return true;
    if (!suffix || STARTS_WITH(suffix, ".lto_priv.", ".llvm.", ".__uniq.")) return false;
    return !by_clang || !isdigit((unsigned char)suffix[1]);
}

/* `source` is the file that defined a static, or empty. Clang links its sanitizers into the
 * program, and only that tells their statics from the program's. */
static enum owner owner_of(const char *name, const char *source, bool by_clang) {
    if (is_reserved(name) || STARTS_WITH(name, "_ZNSt", "_ZZN11__sanitizer") ||
        (by_clang &&
         STARTS_WITH(source, "sanitizer_", "asan_", "lsan_", "msan_", "tsan_", "ubsan_")))
        return OWNER_OTHER;
    return is_function_static(name, by_clang) ? OWNER_FUNCTION : OWNER_PROGRAM;
}

/* ---- Reading one module's file ---- */

static const void *contents(const struct module_file *file, const Elf64_Shdr *section) {
    return file->data + section->sh_offset;
}

static bool holds_variables(const struct module_file *file, const Elf64_Shdr *section) {
    return (section->sh_flags & (SHF_WRITE | SHF_ALLOC | SHF_TLS)) == (SHF_WRITE | SHF_ALLOC) &&
           (section->sh_type == SHT_PROGBITS || section->sh_type == SHT_NOBITS) &&
           !STARTS_WITH(file->section_names + section->sh_name, ".got", ".data.rel.ro",
                        ".bss.rel.ro", ".relro_padding", ".eh_frame", "rdd_per_process", "__");
}

static void read_symbols(struct module_file *file, const Elf64_Shdr *table) {
    const Elf64_Sym *symbols = contents(file, table);
    const char *names = contents(file, &file->sections[table->sh_link]);
    const char *source = "";
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
        const Elf64_Sym *symbol = &symbols[i];
        const char *name = names + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FILE) source = name;
        if (i == table->sh_info) source = ""; /* the local symbols have ended */
        if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size == 0 ||
            symbol->st_shndx >= file->section_count ||
            !holds_variables(file, &file->sections[symbol->st_shndx]))
            continue;
        array_push(&file->symbols, (struct symbol){symbol->st_value, symbol->st_size, name,
                                                   owner_of(name, source, file->by_clang)});
    }
}

static bool is_defined_by_any(const char *name, const struct module_list *modules) {
    bool found = false;
    array_each (module, &modules->list) {
        void *library =
            *module->dlpi_name ? dlopen(module->dlpi_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (!library) continue;
        /* dlsym also searches what the library depends on. */
        void *definition = dlsym(library, name);
        Dl_info place;
        found |= definition && dladdr(definition, &place) &&
                 strcmp(place.dli_fname, module->dlpi_name) == 0;
        dlclose(library);
    }
    return found;
}

/* A library's variable that the program names, such as `stdout`, lives in the program's memory. It
 * travels only if that library's other variables do. */
static void read_copy_relocations(struct module_file *file, const Elf64_Shdr *table,
                                  const struct module_list *modules) {
    const Elf64_Rela *relocations = contents(file, table);
    const Elf64_Shdr *symbols = &file->sections[table->sh_link];
    const char *names = contents(file, &file->sections[symbols->sh_link]);
    for (size_t i = 0; i < table->sh_size / sizeof *relocations; i++) {
        if (ELF64_R_TYPE(relocations[i].r_info) != COPY_RELOCATION) continue;
        const Elf64_Sym *symbol =
            (const Elf64_Sym *)contents(file, symbols) + ELF64_R_SYM(relocations[i].r_info);
        if (!is_defined_by_any(names + symbol->st_name, modules))
            array_push(&file->symbols,
                       (struct symbol){symbol->st_value, symbol->st_size, "", OWNER_OTHER});
    }
}

static int compare_symbols(const void *left, const void *right) {
    const struct symbol *a = left;
    const struct symbol *b = right;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    if (a->owner != b->owner) return (int)b->owner - (int)a->owner;
    return (a->size < b->size) - (a->size > b->size);
}

static void add_variable(struct variables *variables, uintptr_t base, struct symbol symbol) {
    if (symbol.size == 0 || symbol.owner == OWNER_OTHER) return;
    const char *name =
        symbol.name ? arena_copy(&variables->symbols, symbol.name, strlen(symbol.name)) : NULL;
    char *address = (char *)(base + symbol.offset); /* NOLINT(performance-no-int-to-ptr) */
    array_push(&variables->list,
               (struct variable){address, symbol.size, name, symbol.owner == OWNER_PROGRAM});
}

/* Variables are compared in words from their start, so a gap is cut where its first word begins. */
static void add_gap(struct variables *variables, uintptr_t base, uint64_t start, uint64_t end) {
    uint64_t aligned = MIN(round_up(start, 8), end);
    add_variable(variables, base, (struct symbol){.offset = start, .size = aligned - start});
    add_variable(variables, base, (struct symbol){.offset = aligned, .size = end - aligned});
}

/* Adds each symbol of the section, and each gap between them. */
static void add_section(struct variables *variables, uintptr_t base, const struct module_file *file,
                        const Elf64_Shdr *section) {
    uint64_t at = section->sh_addr;
    uint64_t end = at + section->sh_size;
    array_each (symbol, &file->symbols) {
        if (symbol->offset < at || symbol->offset + symbol->size > end) continue;
        add_gap(variables, base, at, symbol->offset);
        add_variable(variables, base, *symbol);
        at = symbol->offset + symbol->size;
    }
    add_gap(variables, base, at, end);
}

static void add_module(struct variables *variables, uintptr_t base, struct module_file *file,
                       const struct module_list *modules) {
    const Elf64_Shdr *end = file->sections + file->section_count;
    for (const Elf64_Shdr *section = file->sections; section < end; section++)
        if (strcmp(file->section_names + section->sh_name, ".comment") == 0)
            file->by_clang = memmem(contents(file, section), section->sh_size, "clang", 5) != NULL;
    for (const Elf64_Shdr *section = file->sections; section < end; section++) {
        if (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM)
            read_symbols(file, section);
        if (section->sh_type == SHT_RELA) read_copy_relocations(file, section, modules);
    }
    if (file->symbols.count)
        qsort(file->symbols.items, file->symbols.count, sizeof(struct symbol), compare_symbols);
    for (const Elf64_Shdr *section = file->sections; section < end; section++)
        if (holds_variables(file, section)) add_section(variables, base, file, section);
    array_fini(&file->symbols);
}

/* False if the file has no sections, or is no longer the one that was loaded. */
static bool find_sections(struct module_file *file, const struct dl_phdr_info *module) {
    const Elf64_Ehdr *head = (const void *)file->data;
    size_t segment_bytes = module->dlpi_phnum * sizeof(Elf64_Phdr);
    if (file->size < sizeof *head || head->e_phoff + segment_bytes > file->size ||
        memcmp(file->data + head->e_phoff, module->dlpi_phdr, segment_bytes) != 0 ||
        head->e_shstrndx >= head->e_shnum ||
        head->e_shoff + head->e_shnum * sizeof(Elf64_Shdr) > file->size)
        return false;
    file->sections = (const void *)(file->data + head->e_shoff);
    file->section_count = head->e_shnum;
    file->section_names = contents(file, &file->sections[head->e_shstrndx]);
    return true;
}

static bool read_module(struct variables *variables, const struct dl_phdr_info *module,
                        const struct module_list *modules, struct error *error) {
    const char *path = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    void *data = descriptor >= 0 && fstat(descriptor, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                     : MAP_FAILED;
    if (descriptor >= 0) close(descriptor);
    struct module_file file = {.data = data, .size = (size_t)status.st_size};
    bool found = data != MAP_FAILED && find_sections(&file, module);
    if (found) add_module(variables, module->dlpi_addr, &file, modules);
    if (data != MAP_FAILED) munmap(data, file.size);
    return found || fail(error,
                         "cannot read the sections of %s, so functions would not see its global "
                         "variables; make the file readable, and keep its section headers",
                         path);
}

/* ---- The list ---- */

static int note_module(struct dl_phdr_info *module, size_t size, void *state) {
    (void)size;
    struct module_list *modules = state;
    if (module_note(module, "rdd", 1).data)
        array_push(&modules->list, (struct dl_phdr_info){.dlpi_addr = module->dlpi_addr,
                                                         .dlpi_name = module->dlpi_name,
                                                         .dlpi_phdr = module->dlpi_phdr,
                                                         .dlpi_phnum = module->dlpi_phnum});
    return 0;
}

static int compare_variables(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const struct variable *)left)->address;
    uintptr_t b = (uintptr_t)((const struct variable *)right)->address;
    return (a > b) - (a < b);
}

bool variables_init(struct variables *variables, struct error *error) {
    *variables = (struct variables){0};
    struct module_list modules = {0};
    dl_iterate_phdr(note_module, &modules);
    bool complete = true;
    array_each (module, &modules.list) complete &= read_module(variables, module, &modules, error);
    array_fini(&modules.list);
    if (variables->list.count)
        qsort(variables->list.items, variables->list.count, sizeof(struct variable),
              compare_variables);
    return complete;
}

void variables_fini(struct variables *variables) {
    array_fini(&variables->list);
    arena_fini(&variables->symbols);
}

const struct variable *variables_find(const struct variables *variables, const char *address) {
    size_t at =
        array_partition_point(each, &variables->list, each->address + each->size <= address);
    const struct variable *found = at < variables->list.count ? &variables->list.items[at] : NULL;
    return found && found->address <= address ? found : NULL;
}

/* NOLINTNEXTLINE: the C++ runtime's own name. Only a program with mangled names has it. */
extern char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status)
    __attribute__((weak));

struct variable_description variable_describe(const struct variable *variable,
                                              const char *address) {
    struct variable_description description;
    if (!variable->symbol) {
        struct portable_address place;
        address_export((uintptr_t)address, &place);
        snprintf(description.text, sizeof description.text,
                 "the global variable at 0x%" PRIx64 " (a build that is not stripped names it)",
                 place.offset);
        return description;
    }
    /* Compilers add a number, or a suffix of link-time optimisation, to the name in the source. */
    char *name = xstrdup(variable->symbol);
    for (char *dot = name; (dot = strchr(dot, '.')); dot++)
        if (isdigit((unsigned char)dot[1]) || STARTS_WITH(dot, ".lto_priv.", ".llvm.")) {
            *dot = 0;
            break;
        }
    char *demangled =
        __cxa_demangle && STARTS_WITH(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    snprintf(description.text, sizeof description.text, "the %s variable `%.200s`",
             variable->travels ? "global" : "static", demangled ? demangled : name);
    free(demangled);
    free(name);
    return description;
}

/* `volatile` keeps the compiler from calling memcpy, which a sanitizer would intercept. */
__attribute__((no_sanitize("address", "thread"))) void copy_unchecked(void *to, const void *from,
                                                                      size_t size) {
    typedef char block __attribute__((vector_size(16), aligned(1), may_alias));
    size_t at = 0;
    for (; at + sizeof(block) <= size; at += sizeof(block))
        *(block *)((char *)to + at) = *(const volatile block *)((const char *)from + at);
    for (; at < size; at++) ((char *)to)[at] = ((const volatile char *)from)[at];
}
