#include "runtime/launch/run_request.h"

#include "runtime/base/buffer.h"
#include "runtime/base/hex.h"
#include "runtime/launch/process.h"

#include <unistd.h>

/* The kernel's limit on one environment variable, less room for the name. */
#define LONGEST_VALUE (127 * KIB)

/* Options of the mpirun of Open MPI 4 and 5 and of MPICH, each between spaces. */
static const char one_value[] =
    " n np c N H x am tune app host hostfile machinefile default-hostfile add-host add-hostfile "
    "rankfile rf npernode npersocket ppr map-by rank-by bind-to cpu-set cpu-list cpus-per-proc "
    "cpus-per-rank wdir wd path prefix preload-files launch-agent stdin timeout output "
    "output-filename display runtime-options with-ft personality tmpdir report-pid report-uri "
    "max-vm-size max-restarts xml-file xterm f hosts ppn iface launcher launcher-exec ";
static const char two_values[] = " mca gmca omca gomca prtemca pmixmca gpmixmca genv env ";
static const char binding[] = " bind-to bind-to-core bind-to-socket rankfile rf cpu-set cpu-list "
                              "cpus-per-proc cpus-per-rank ";
static const char placing[] = " N H app host hostfile machinefile default-hostfile add-host "
                              "add-hostfile rankfile rf npernode npersocket pernode ppr map-by "
                              "nolocal f hosts ppn ";
static const char needless_for_srun[] = " oversubscribe allow-run-as-root ";

static bool is_among(const char *option, const char *names) {
    const char *name = option + strspn(option, "-");
    char *spaced = xformat(" %.*s ", (int)strcspn(name, "="), name);
    bool found = strstr(names, spaced) != NULL;
    free(spaced);
    return found;
}

static bool is_separator(const char *word) { return word && strcmp(word, "--") == 0; }

/* An option that is not listed takes the next word if "--" comes later and that word is no program.
 */
static int value_count(char *const *option) {
    if (strchr(*option, '=') || is_separator(option[1])) return 0;
    if (is_among(*option, two_values)) return 2;
    if (is_among(*option, one_value)) return 1;
    if (!option[1] || option[1][0] == '-' || is_among(*option, needless_for_srun)) return 0;
    char *const *later = option + 2;
    while (*later && !is_separator(*later)) later++;
    return *later && !(strchr(option[1], '/') && access(option[1], X_OK) == 0);
}

/* For a parameter of mpirun's, or a value of --map-by. */
static bool mentions_binding(const char *text) {
    static const char *const parts[] = {"binding_policy", "cpu_set", "cpu_list",
                                        "rankfile",       ":pe=",    "pe-list="};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(text, parts[i])) return true;
    return false;
}

static void take_option(struct run_request *request, char *const *option, int values) {
    if (values && is_among(*option, " n np c ")) {
        request->ranks = option[1];
    } else if (values && is_among(*option, " x ")) {
        array_push(&request->variables, option[1]);
    } else {
        request->binds |= is_among(*option, binding);
        request->places |= is_among(*option, placing);
        request->needs_mpirun |= !is_among(*option, needless_for_srun);
        for (int i = 0; i <= values; i++) {
            request->binds |= mentions_binding(option[i]);
            array_push(&request->options, option[i]);
        }
    }
}

bool run_request_parse(struct run_request *request, char *const *words, struct error *error) {
    *request = (struct run_request){0};
    for (char **entry = environ; *entry; entry++)
        request->binds |= strstr(*entry, "_MCA_") && mentions_binding(*entry);
    while (*words && **words == '-' && !is_separator(*words)) {
        int values = value_count(words);
        for (int i = 1; i <= values; i++)
            if (!words[i]) return fail(error, "%s needs a value", *words);
        take_option(request, words, values);
        words += 1 + values;
    }
    request->program = words + is_separator(*words);
    if (!*request->program) return fail(error, "name a program to run");
    if (request->ranks && request->ranks[strspn(request->ranks, "0123456789")])
        return fail(error, "-n needs a number, not \"%s\"", request->ranks);
    for (words = request->program; *words; words++)
        if (strcmp(*words, ":") == 0)
            return fail(error,
                        "mpirun would take the argument \":\" as the start of another program");
    return true;
}

void run_request_fini(struct run_request *request) {
    array_fini(&request->options);
    array_fini(&request->variables);
}

/* The value is the words with their terminators, in hexadecimal. */
bool run_request_pass_on(char *const *words, struct error *error) {
    struct buffer text = {0};
    for (; *words; words++) {
        size_t size = strlen(*words) + 1;
        hex_encode(*words, size, buffer_extend(&text, 2 * size + 1));
        text.size--;
    }
    bool passed =
        text.data && text.size <= LONGEST_VALUE && setenv(RUN_VARIABLE, text.data, 1) == 0;
    buffer_fini(&text);
    return passed ||
           fail(error, "the command is longer than 63 KiB; pass a folder or a pattern instead");
}

char **run_request_receive(const char *encoded) {
    size_t size = strlen(encoded) / 2;
    char *text = xcalloc(size + 1, 1);
    hex_decode(encoded, text, size);
    char **words = split_words(text, size);
    free(text);
    return words;
}
