/* Tables in files, as a user of `rdd sql` meets them: untidy CSV, JSON lines and key=value folders.
 */
#include "support/job.h"

#include <sys/stat.h>
#include <unistd.h>

static struct job *shell(const char *script) {
    return JOB_START(.program = "rdd", .arguments = LIST("sql", "-q", "--format", "csv"),
                     .input = script, .executors = 1);
}

static const char *output_of(const char *script) { return job_output(job_succeeds(shell(script))); }

/* A file, and what `SELECT *` gives for it. */
struct file_case {
    const char *text, *options;
    const char *rows;    /* NULL if it is refused */
    const char *message; /* part of the error or the warning; NULL if there is neither */
};

/* One shell reads them all, since it goes on after an error. */
static void check_cases(const char *format, const struct file_case *cases, size_t count) {
    const char *script = "", *rows = "";
    size_t messages = 0;
    for (size_t i = 0; i < count; i++) {
        test_write(test_format("case%zu", i), cases[i].text);
        script = test_format(
            "%sCREATE TEMP VIEW t%zu USING %s OPTIONS (path 'case%zu', partitions 3%s%s);\n",
            script, i, format, i, *cases[i].options ? ", " : "", cases[i].options);
        if (cases[i].rows) script = test_format("%sSELECT * FROM t%zu;\n", script, i);
        rows = test_format("%s%s", rows, cases[i].rows ? cases[i].rows : "");
    }
    struct job *job = shell(script);
    job_wait(job);
    for (size_t i = 0; i < count; i++) {
        if (!cases[i].message) continue;
        assert_contains(job_errors(job), test_format("case%zu%s", i, cases[i].message));
        messages++;
    }
    cr_assert_str_eq(job_output(job), rows, "%s", job_describe(job));
    cr_assert_eq(count_occurrences(job_errors(job), "\n"), messages, "%s", job_errors(job));
}

#define CHECK_CASES(format, ...)                                  \
    do {                                                          \
        static const struct file_case cases[] = {__VA_ARGS__};    \
        check_cases(format, cases, sizeof cases / sizeof *cases); \
    } while (0)

#define CLEAN "id,amount\n1,9.5\n2,100.0\n"

Test(table_files, untidy_csv_gives_what_a_clean_file_would) {
    CHECK_CASES(
        "csv", {CLEAN, "", CLEAN, NULL}, {"id;amount\n1;9,50\n2;100,00\n", "", CLEAN, NULL},
        {"Sales, Q1\n\nid;amount\n1;9.5\n2;100\n", "", CLEAN, NULL},
        {"Sales,\n,\nid,amount\n1,9.5\n2,100\n", "header true", CLEAN, NULL},
        {"#made today\nid,amount\n1,9.5\n# so far\n2,100\n", "", CLEAN, NULL},
        {"id,amount\n1,9.5\n%a,b\n2,100\n", "comment '%'", CLEAN, NULL},
        {"id,amount,\n1,9.5,\n2,100,\n", "", CLEAN, NULL},
        {"id,amount\n1,9.5,\n2,100,\n", "", CLEAN, NULL},
        {"1|9.5|\n2|100|\n", "schema 'id INT, amount DOUBLE'", CLEAN, NULL},
        {"amount,id\n9.5,1\n100,2\n", "schema 'id INT, amount DOUBLE'", CLEAN, NULL},
        {"id, name\n1, \"a,b\" \n2, c\n", "", "id,name\n1,\"a,b\"\n2,c\n", NULL},
        {"n,m\nn/a,NA\n10,NULL\n9,\n", "", "n,m\n,NA\n10,NULL\n9,\n", NULL},
        {"n\n1\n\n3\n", "", "n\n1\n\"\"\n3\n", NULL},
        {"n,m\n\"1,234\",\"1,234.5\"\n7,8\n", "", "n,m\n1234,1234.5\n7,8.0\n", NULL},
        {"n;m\n1.234;1.234,5\n7;8\n", "", "n,m\n1234,1234.5\n7,8.0\n", NULL},
        {"a,b\n15/01/2024,1/2/2024 9:30\n11/03/2024,\n", "",
         "a,b\n2024-01-15,2024-02-01 09:30:00\n2024-03-11,\n", NULL},
        {"a\n01/15/2024\n03/11/2024\n", "", "a\n2024-01-15\n2024-03-11\n", NULL},
        {"a\n2024-03-29T10:00:00+02:00\n2024-03-30\n", "",
         "a\n2024-03-29 08:00:00\n2024-03-30 00:00:00\n", NULL},
        {"n,s\n1,\"a \\\"big\\\" one\"\n2,\"C:\\\\tmp\\\\a,b\"\n", "",
         "n,s\n1,\"a \"\"big\"\" one\"\n2,\"C:\\tmp\\a,b\"\n", NULL},
        {"n,s\n1,\"\\\\host\\a,b\"\n", "", "n,s\n1,\"\\\\host\\a,b\"\n", NULL},
        {"17,771.644\n", "schema 'a DECIMAL(15,2), b DECIMAL(30,2)'", "a,b\n17.00,771.64\n", NULL});
}

Test(table_files, a_header_is_found_although_the_first_file_has_no_rows) {
    test_write("a.csv", "id,amount\n");
    test_write("b.csv", CLEAN);
    cr_assert_str_eq(output_of("SELECT * FROM csv.`*.csv`;"), CLEAN);
}

#define INCHES "n\ts\n1\t\"Night\n2\tx\n3\t12\"\n"

Test(table_files, ambiguous_csv_is_refused_with_the_option_that_settles_it) {
    CHECK_CASES(
        "csv",
        {"a\n01/02/2024\n", "", NULL,
         ":2: '01/02/2024' in the column a may have its day or its month"},
        {"a\n01/02/2024\n", "dateFormat 'dd/MM/yyyy'", "a\n2024-02-01\n", NULL},
        {"n;a\n1;1,234\n", "", NULL, ":2: '1,234' in the column a may have a decimal comma"},
        {"n;a\n1;1.234\n2;980\n", "", "n,a\n1,1.234\n2,980.0\n",
         ": the points in the column 'a' were read as decimal points"},
        {"n;a\n1;1.234\n2;980\n", "decimal ','", "n,a\n1,1234\n2,980\n", NULL},
        {"n;a\n1;1.234\n2;9.5\n", "", "n,a\n1,1.234\n2,9.5\n", NULL},
        {"n;a\n1;1,234\n", "decimal ','", "n,a\n1,1.234\n", NULL},
        {"n\ta\n1\t10,5\n", "", "n,a\n1,\"10,5\"\n",
         ":2: '10,5' makes the column 'a' a STRING; if it is a number"},
        {INCHES, "", NULL, ":2: a quoted field spans lines that each look like a row"},
        {INCHES, "multiLine 'false'", NULL, ":2: a quoted field spans lines"},
        {INCHES, "quote ''", "n,s\n1,\"\"\"Night\"\n2,x\n3,\"12\"\"\"\n", NULL},
        {"n,s\n1,\"C:\\\\a,b\"\n", "", NULL, ":2: two backslashes in quotes"},
        {"n,s\n1,\"C:\\\\a,b\"\n", "escape '\\\\'", "n,s\n1,\"C:\\a,b\"\n", NULL},
        {"n,s\n1,x\n2,bl\xe9\n", "", NULL, ":3: this line is not UTF-8; set the option encoding"},
        {"n,s\n2,bl\xe9\n", "encoding 'ISO-8859-1'", "n,s\n2,blé\n", NULL},
        {"{\"a\": 1, \"b\": 2}\n", "", NULL, " is JSON"},
        {"qty,no\n1,2\n", "schema 'id INT, qty INT'", NULL, ": the header has no column id"},
        {"name,city\nAnn,Paris\n", "", "_c0,_c1\nname,city\nAnn,Paris\n",
         ": the first row may be a header"},
        {"city,2023,2024\nParis,1,2\n", "", "_c0,_c1,_c2\ncity,2023,2024\nParis,1,2\n",
         ": the first row may be a header of years"},
        {"Ann,1990,2024\nBob,1,2\n", "", "_c0,_c1,_c2\nAnn,1990,2024\nBob,1,2\n", NULL},
        {"n,m\n1,$9.50\n", "", "n,m\n1,$9.50\n",
         ":2: '$9.50' makes the column 'm' a STRING; remove"},
        {"n,m\n1,−3\n2,4\n", "", "n,m\n1,−3\n2,4\n",
         ":2: '−3' makes the column 'm' a STRING; remove"},
        {"n;m\n1;7\u00a0545,75\n", "", "n,m\n1,\"7\u00a0545,75\"\n",
         ":2: '7\u00a0545,75' makes the column 'm' a STRING; if it is a number, remove what"},
        {"n,m\n1,2\r\n,\r\n,3\n,\n", "", "n,m\n1,2\n,\n,3\n,\n",
         ":3: rows with only separators, 2 in all"},
        {"n,m\n1,555 0100\n", "", "n,m\n1,555 0100\n", NULL},
        {"n,m\n1,3 May 2024\n", "", "n,m\n1,3 May 2024\n",
         ":2: '3 May 2024' makes the column 'm' a STRING; if it is a date"},
        {"n\n?\n1\n2\n", "header true", "n\n?\n1\n2\n", ":2: '?' makes the column 'n' a STRING"});
}

#define BAD_ROWS "a,b\n1,2\n3\n4,x\n\"5\"z,6\n7,8,9\n10,11\n"

Test(table_files, bad_rows_stop_a_query_or_are_counted_aloud) {
    CHECK_CASES("csv", {BAD_ROWS, "", NULL, ":3: this row has 1 field"},
                {BAD_ROWS, "schema 'a INT, b INT', mode 'DROPMALFORMED'", "a,b\n1,2\n10,11\n",
                 ":3: this row has 1 field"},
                {BAD_ROWS, "schema 'a INT, b INT', mode 'permissive'",
                 "a,b\n1,2\n3,\n4,\n,\n7,8\n10,11\n", ":3: this row"});
    struct job *job = job_succeeds(shell(
        "CREATE TEMP VIEW t (a INT, b INT) USING csv OPTIONS (path 'case0', mode 'DROPMALFORMED');"
        "SELECT count(*) n, sum(a) s FROM t;"));
    cr_assert_str_eq(job_output(job), "n,s\n2,11\n");
    assert_contains(job_errors(job), "dropped 4 bad rows");
}

Test(table_files, json_lines_give_a_column_for_each_name) {
    CHECK_CASES("json",
                {"\xef\xbb\xbf{\"id\": 1, \"s\": \"a\\\"\\ud83d\\ude00\", \"x\": "
                 "1}\r\n\r\n{\"x\":2.5,\"id\":null,\"t\":\"2024-03-29T10:00:00Z\"}\n"
                 "{\"o\": {\"k\": [1, {}]}, \"b\": true}\n{}",
                 "",
                 "id,s,x,t,o,b\n1,\"a\"\"😀\",1.0,,,\n,,2.5,2024-03-29 "
                 "10:00:00,,\n,,,,\"{\"\"k\"\": [1, {}]}\",true\n,,,,,\n",
                 NULL},
                {"{\"a\": \"007\", \"B\": \"1.005\", \"c\": []}\n",
                 "schema 'b DECIMAL(5,2), a STRING'", "b,a\n1.01,007\n", NULL},
                {"{\"a\": 1}\n{\"a\": 2}\n{\"a\": \"x\"}\n", "", "a\n1\n2\nx\n",
                 ":3: 'x' makes the column 'a' a STRING"},
                {"{\"a\": 1}\n{\"a\": 01}\n", "", NULL, ":2: this line is not a valid JSON object"},
                {"{\"a\": 1}\n{\"a\": [1}\n{\"a\": 3}\n", "mode 'DROPMALFORMED'", "a\n1\n3\n",
                 ":2: this line"},
                {"[\n  {\"a\": 1}\n]\n", "", NULL, ":1: this line is not one whole JSON object"});
}

Test(table_files, text_is_known_to_be_compressed_whatever_its_name) {
    cr_assert_str_eq(output_of("INSERT OVERWRITE DIRECTORY 'a' USING csv OPTIONS (singleFile true, "
                               "header true, compression 'gzip') "
                               "SELECT * FROM range(0, 9, 1, 3);"
                               "INSERT OVERWRITE DIRECTORY 'b' USING json OPTIONS (singleFile "
                               "true, compression 'zstd') SELECT * FROM csv.`a`;"
                               "SELECT count(*) n, sum(id) s FROM json.`b`;"),
                     "n,s\n9,36\n");
    cr_assert(!memcmp(test_read("a"), "\x1f\x8b", 2) && !memcmp(test_read("b"), "\x28\xb5", 2));
}

Test(table_files, what_is_written_reads_back_the_same) {
    static const char *const tables[] = {
        "VALUES ('x'), (NULL), (''), ('NULL'), (' ') t(_c0)",
        "VALUES (1), (NULL), (2) t(_c0)",
        "VALUES ('a\\tb'), ('c\\td') t(_c0)",
        "VALUES (1, 'a|b|c', '1', 'n/a'), (2, 'd|e|f', '2', '01/02/2024') t(_c0, _c1, _c2, _c3)",
        "VALUES ('# a', 'C:\\\\\\\\a,b', 'é\\r\\n\"'), ('sep=;', NULL, '{\"a\": 1}') t(_c0, _c1, "
        "_c2)",
        "VALUES (1.50, double('NaN'), TIMESTAMP '2024-03-29 10:00:00.5', DATE '2024-01-02', true, "
        "int(NULL)) t(_c0, _c1, _c2, _c3, _c4, _c5)",
        "SELECT id _c0 FROM range(0)"};
    static const char *const writers[][2] = {
        {"csv", ""},
        {"json", ""},
        {"csv", "OPTIONS (header true, sep '\\t', escape '\\\\', nullValue '-', encoding 'UTF-16', "
                "dateFormat 'dd.MM.yyyy', compression 'zstd')"}};
    const char *direct = "", *through_files = "";
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        for (size_t k = 0; k < sizeof writers / sizeof *writers; k++) {
            const char *show = "SELECT * FROM t; DESCRIBE t;\n";
            direct =
                test_format("%sCREATE OR REPLACE TEMP VIEW t AS %s; %s", direct, tables[i], show);
            through_files = test_format(
                "%sINSERT OVERWRITE DIRECTORY 'out' USING %s %s %s;"
                "CREATE OR REPLACE TEMP VIEW t USING %s OPTIONS (path 'out'); %s",
                through_files, writers[k][0], writers[k][1], tables[i], writers[k][0], show);
        }
    }
    cr_assert_str_eq(output_of(through_files), output_of(direct));
}

#define SALES                                                                                      \
    "VALUES (1, 'FR', 2024), (2, 'a/b=%', 2023), (3, NULL, 2024), (4, 'FR', 2024), (5, '', 2023) " \
    "t(n, country, year)"

Test(table_files, key_value_folders_are_columns_and_are_pruned) {
    output_of("INSERT OVERWRITE DIRECTORY 'out' USING csv OPTIONS (header true) PARTITIONED BY "
              "(year, country) " SALES ";");
    cr_assert_str_eq(test_read("out/year=2024/country=FR/part-*"), "n\n1\n4\n");
    cr_assert_str_eq(test_read("out/year=2023/country=a%2Fb%3D%25/part-*"), "n\n2\n");
    cr_assert_str_eq(test_read("out/year=2024/country=__HIVE_DEFAULT_PARTITION__/part-*"),
                     "n\n3\n");
    const char *all = "n,year,country\n1,2024,FR\n2,2023,a/b=%\n3,2024,\n4,2024,FR\n5,2023,\"\"\n";
    cr_assert_str_eq(
        output_of(
            "SELECT * FROM csv.`out` ORDER BY n; SELECT * FROM csv.`out/*/*/part*` ORDER BY n;"
            "SELECT * FROM csv.`out/year=2024` WHERE n = 1;"),
        test_format("%s%sn,country\n1,FR\n", all, all));

    /* A query that prunes a folder never opens its files. */
    struct job *job =
        JOB_START(.program = "rdd", .arguments = LIST("sql", "-q", "--format", "csv"),
                  .interactive = true,
                  .input = "CREATE TEMP VIEW t USING csv OPTIONS (path 'out'); SELECT 'opened';\n");
    job_await_line(job, "opened");
    JOB_RUN(.program = "rm", .arguments = LIST("-r", "out/year=2023"));
    job_write(job, "SELECT sum(n) s FROM t WHERE year >= 2024; SELECT count(*) c FROM t WHERE "
                   "country IN ('FR', 'zz');"
                   "SELECT count(*) c FROM t WHERE year = 1999; SELECT sum(n) FROM t;\n");
    job_close_input(job);
    job_fails(job, "is gone");
    assert_contains(job_output(job), "s\n8\nc\n2\nc\n0\n");
}

Test(table_files, an_overwrite_never_loses_what_it_should_keep) {
    output_of("INSERT OVERWRITE DIRECTORY 'out' USING csv PARTITIONED BY (country) " SALES ";"
              "INSERT OVERWRITE DIRECTORY 'out' USING json SELECT 1 n;");
    test_mkdir("mine");
    test_write("mine/sales.csv", "1\n");
    cr_assert_eq(symlink("out", test_path("link")), 0);
    struct job *job =
        shell("INSERT OVERWRITE DIRECTORY 'out' USING json SELECT 1 / (id - 1) n FROM range(3);\n"
              "INSERT OVERWRITE DIRECTORY 'out' USING json SELECT max(n) n FROM json.`link`;\n"
              "INSERT OVERWRITE DIRECTORY 'out' USING json SELECT (SELECT max(n) + 1 FROM "
              "json.`out`) n;\n"
              "INSERT OVERWRITE DIRECTORY 'out' USING json OPTIONS (mode 'error') SELECT 3 n;\n"
              "INSERT OVERWRITE DIRECTORY 'mine' USING csv SELECT 1;\n"
              "INSERT OVERWRITE DIRECTORY 'mine/sales.csv' USING csv SELECT 1;\n"
              "INSERT OVERWRITE DIRECTORY 'link' USING csv SELECT 1;\n");
    job_fails(job, "division by zero");
    assert_contains(job_errors(job), "the records to save are read from");
    assert_contains(job_errors(job), "mine/sales.csv, which is not one of a dataset's files");
    assert_contains(job_errors(job), "it is not a folder");
    assert_contains(job_errors(job), "a symbolic link");
    cr_assert_str_eq(test_read("out/part*"), "{\"n\":1}\n");
    cr_assert_str_eq(test_read("mine/*"), "1\n");
    cr_assert_str_empty(test_list("out/country*"));
    cr_assert_str_empty(test_list(".*_temporary"));
}
