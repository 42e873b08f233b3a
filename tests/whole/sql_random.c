/* Seeded random queries, run by `rdd sql` on CSV files and by SQLite on the same rows. */
#include "runtime/base/array.h"
#include "runtime/base/buffer.h"
#include "runtime/base/random.h"
#include "support/job.h"

#include <sqlite3.h>

/* In a template, @ and a letter is a random part of that kind, and {ours|SQLite's} is where the
 * dialects differ. Every double is a small multiple of a power of two, so sums are exact. */
/* clang-format off */
static const struct kind {
    char letter;
    const char *const *leaves, *const *branches;
} kinds[] = {
    {'i', LIST("@t.k", "@t.n", "@t.n", "(@t.k * @t.n)", "0", "3", "(-7)", "length(@t.s)"),
     LIST("(@i + @i)", "(@i - @i)", "(@i * 3)", "(- @i)", "abs(@i)", "(@i % 5)", "coalesce(@i, @i)",
          "nullif(@i, @i)", "(@i {div|/} nullif(@i, 0))", "CAST(@r AS {BIGINT|INTEGER})", "length(@s)",
          "instr(@s, 'a')", "CASE WHEN @b THEN @i WHEN @b THEN @i END", "CASE @i WHEN 1 THEN 5 ELSE @i END",
          "CASE WHEN t.k <> 0 THEN @i % t.k ELSE @i END", "{year(|CAST(strftime('%Y', }@d{)|) AS INTEGER)}",
          "{datediff(|CAST(julianday(}@d{, |) - julianday(}@d{)|) AS INTEGER)}")},
    {'r', LIST("@t.x", "@t.x", "1.5", "(-0.25)"),
     LIST("(@r + @r)", "(@r - @i)", "(@r * 2.5)", "(@i / 4.0)", "abs(@r)", "round(@r)", "coalesce(@r, @r)",
          "CASE WHEN @b THEN @r ELSE @r END", "CAST(@i AS {DOUBLE|REAL})")},
    {'s', LIST("@t.s", "@t.s", "'a'", "''", "'pear'"),
     LIST("(@s || @s)", "upper(@s)", "lower(@s)", "trim(@s)", "substr(@s, 2)", "substr(@s, 1, 3)",
          "replace(@s, 'a', 'xy')", "coalesce(@s, @s)", "('n' || CAST(@i AS {STRING|TEXT}))",
          "CASE WHEN @b THEN @s ELSE @s END", "CAST(@d AS {STRING|TEXT})")},
    {'d', LIST("@t.d", "@t.d", "{DATE |}'2020-02-29'"),
     LIST("{date_add(|date(}@d, {45|'+45 days'})", "coalesce(@d, @d)", "{trunc(|date(}@d, {'MM'|'start of month'})")},
    {'b', LIST("@t.f", "(@t.k < 12)", "(@t.n >= 0)", "(@t.x > -9.5)", "(@t.s IS NOT NULL)"),
     LIST("(@b AND @b)", "(@b OR @b)", "(@b OR @b)", "(NOT @b)", "(@i @c @i)", "(@r @c @i)", "(@s @c @s)", "(@d @c @d)",
          "(@i IS NULL)", "(@b IS NOT NULL)", "(@i BETWEEN @i AND 20)", "(@i IN (1, 3, @i))", "(@i NOT IN (2, 4, 6))",
          "(@i IN (0, 1, 2, 3, 5, 8, 13, 21, 34, -1, NULL))", "(@s LIKE '%a_%')", "(@s NOT LIKE 'p%')",
          "(@s IN ('a', 'pear', 'fig', '', 'b', 'c', 'd', 'e', 'Apple'))", "(@i {<=>|IS} @i)",
          "(t.k <> 0 AND t.n % t.k = 0)", "(t.k = 0 OR t.n % t.k > 1)")},
    {'c', LIST("=", "<>", "<", "<=", ">", ">="), NULL},
    {'v', LIST("@i", "@i", "@r", "@s", "@d", "@b"), NULL},
    {'a', LIST("count(*)", "count(@v)", "count(DISTINCT @v)", "sum(@i)", "sum(@r)", "sum(DISTINCT @i)", "avg(@i)",
               "avg(@r)", "min(@v)", "max(@v)", "max(@i) - min(@i) + count(*)"), NULL},
    {'o', LIST("{|NULLS FIRST}", "DESC{| NULLS LAST}", "ASC NULLS LAST", "DESC NULLS FIRST"), NULL},
    {'l', LIST("", "", " LIMIT 0", " LIMIT 7", " LIMIT 2100"), NULL},
    {'w', LIST("", " WHERE @b", " WHERE @b AND @b"), NULL},
    {'j', LIST("JOIN", "LEFT JOIN"), NULL},
    {'k', LIST("t.k = u.k AND t.s = u.s", "t.n = u.n", "u.x = t.n", "t.n + 1 = u.k AND t.f", "t.d = u.d AND u.k > 3"), NULL},
    {'T', LIST("big", "cached", "cached", "small", "empty"),
     LIST("(SELECT k, @i AS n, @r AS x, s, d, @b AS f FROM @T t@w)", "(SELECT DISTINCT k, n, x, s, d, f FROM @T t@w)",
          "(SELECT k, count(*) AS n, max(x) AS x, s, min(d) AS d, max(f) AS f FROM @T t GROUP BY k, s)",
          "(SELECT * FROM @T ORDER BY x @o, 1 @o, 2 @o, 4 @o, 5 @o, 6 @o LIMIT 150)")},
    {'Q', LIST("SELECT @v, @v, @v FROM @F@w",
               "SELECT DISTINCT @v, @v FROM @F@w",
               "SELECT @a, @a, @a FROM @F@w",
               "SELECT @v AS g, @a, @a FROM @F@w GROUP BY g",
               "SELECT @v AS g, @v AS h, @a FROM @F@w GROUP BY g, 2 HAVING count(*) > 1",
               "SELECT @v AS g, @v AS h FROM @F@w ORDER BY h @o, 1 @o@l",
               "SELECT t.k, t.s FROM @F@w ORDER BY (t.n + @i) @o, 1 @o, t.s @o@l",
               "SELECT t.k, @a AS total FROM @F@w GROUP BY t.k ORDER BY total @o, sum(t.n) @o, 1 @o@l"), NULL},

    /* Joins of every kind, subqueries, set operations and windows. The table v is a subquery's. */
    {'U', LIST("small", "small", "tiny", "empty"), LIST("(SELECT k, n + k AS n, x, s, d, @b AS f FROM @U t@w)")},
    {'J', LIST("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"), NULL},
    {'K', LIST("@k", "@k AND @b", "t.k = u.k AND t.n < u.n", "t.n > u.n + 60", "t.s {<=>|IS} u.s AND t.k = u.k",
               "(t.k = u.k AND t.f) OR (t.k = u.k AND u.n > 20)", "t.k = u.k OR t.n = u.n"), NULL},
    {'G', LIST("@U t @J @U u ON @K", "@U t @J @U u ON @K", "cached t @J tiny u ON @K", "tiny t @J big u ON @K",
               "tiny t, @U u", "@U t @J @U u USING (k, f)", "tiny w @J (@U t @J @U u ON @K) ON w.k = u.k",
               "@U t @J tiny w ON w.s = t.s @J @U u ON u.n = w.n AND u.k >= t.k"), NULL},
    {'C', LIST("v.k = @t.k", "v.k = @t.k AND v.n > @t.n", "v.n < @t.n - 45", "v.s {<=>|IS} @t.s AND v.f", "v.n > 40",
               "v.k = @t.k + 1 AND v.s = @t.s", "(v.k = @t.k OR v.n = @t.n)", "@t.f"),
     LIST("@C AND v.n @n IN (SELECT w.n FROM small w WHERE w.k = t.k OR w.s = v.s)",
          "@C AND @n EXISTS (SELECT 1 FROM tiny w WHERE w.k = v.k AND w.n > t.n)")},
    {'n', LIST("", "NOT"), NULL},
    {'V', LIST("small v WHERE @C", "tiny v WHERE @C", "empty v WHERE @C"),
     LIST("(SELECT v.k, v.n, v.x FROM @V UNION SELECT v.k, t.n, v.x FROM @V) v",
          "(SELECT v.k, v.n, v.x FROM @V EXCEPT SELECT k, n, x FROM tiny) v",
          "(SELECT v.k, count(*) AS n, max(v.x) AS x FROM @V GROUP BY v.k) v",
          "(SELECT max(v.k) AS k, count(v.n) AS n, min(v.x) AS x FROM @V) v",
          "(SELECT v.k, v.n, v.x FROM @V ORDER BY 2 @o, 1 @o, 3 @o LIMIT 3 OFFSET 1) v",
          "(SELECT v.k, rank() OVER (PARTITION BY v.k ORDER BY v.n @o) AS n, v.x FROM @V) v",
          "(SELECT w.k, v.n, v.x FROM (SELECT v.k, v.n, v.x FROM @V) v @J tiny w ON v.k = w.k AND w.n < t.n) v")},
    {'I', LIST("(SELECT count(*) FROM @V)", "(SELECT max(v.n) FROM @V)", "(SELECT count(v.x) + t.k FROM @V)",
               "(SELECT sum(v.n * t.k) FROM @V)", "(SELECT count(DISTINCT v.k) FROM @V)",
               "(SELECT v.n FROM @V ORDER BY v.n @o LIMIT 1)", "(SELECT count(*) FROM @V HAVING count(*) < 3)"), NULL},
    {'B', LIST("@n EXISTS (SELECT 1 FROM @V)", "@t.n @n IN (SELECT v.n FROM @V)", "@t.k @n IN (SELECT v.k FROM @V)",
               "(t.k, @t.n) @n IN (SELECT v.k, v.n FROM @V)", "@i @c @I"), LIST("(@B OR @b)", "(@B AND @B)")},
    {'S', LIST("UNION", "UNION ALL", "INTERSECT", "EXCEPT"), NULL},
    {'P', LIST("", "PARTITION BY t.k", "PARTITION BY t.f, t.s"), NULL},
    {'e', LIST("UNBOUNDED PRECEDING AND CURRENT ROW", "CURRENT ROW AND UNBOUNDED FOLLOWING", "2 PRECEDING AND 1 FOLLOWING",
               "3 FOLLOWING AND 30 FOLLOWING", "5 PRECEDING AND 2 PRECEDING"), NULL},
    /* SQLite 3.40 gets the min and max of a sliding frame wrong if it is wide or has NULLs. */
    {'A', LIST("count(*)", "count(t.x)", "sum(t.n)", "sum(t.x)", "avg(t.n)", "min(coalesce(t.s, 'z'))", "max(coalesce(t.x, -99))", "max(coalesce(t.n, 0))"), NULL},
    {'O', LIST("ORDER BY t.n @o, t.x @o, t.s @o, t.k @o, t.f @o"), NULL},
    {'W', LIST("@A OVER (@P)", "@A OVER (@P ORDER BY t.x @o)", "@A OVER (@P ORDER BY t.n @o RANGE BETWEEN @e)",
               "rank() OVER (@P ORDER BY t.n @o)", "dense_rank() OVER (@P ORDER BY t.s @o, t.x @o)",
               "percent_rank() OVER (@P ORDER BY t.x @o)", "cume_dist() OVER (@P ORDER BY t.n @o)"), NULL},
    {'X', LIST("sum(t.x) OVER (@P @O ROWS BETWEEN 2500 PRECEDING AND 1 PRECEDING)",
               "@A OVER (@P @O ROWS BETWEEN @e)", "@A OVER (@P @O ROWS BETWEEN @e)", "row_number() OVER (@P @O)",
               "ntile(7) OVER (@P @O)", "lag(t.s) OVER (@P @O)", "lead(t.n, 3, t.k) OVER (@P @O)",
               "first_value(t.x) OVER (@P @O ROWS BETWEEN @e)", "last_value(t.s) OVER (@P @O ROWS BETWEEN @e)",
               "nth_value(t.n, 3) OVER (@P @O ROWS BETWEEN @e)"), NULL},
    /* Each starts with 1 if its expressions may name the table u, and else with 0. */
    {'R', LIST("1SELECT @v, t.k, u.k FROM @G@w", "1SELECT u.k, @a FROM @G@w GROUP BY u.k",
               "0SELECT t.k, t.n FROM @U t WHERE @B", "0SELECT t.k, t.n, @I, @B FROM @U t@w",
               "0SELECT t.k, sum(@I) FROM tiny t GROUP BY t.k HAVING t.k @n IN (SELECT k FROM tiny WHERE f)",
               "1SELECT t.k, u.n FROM tiny t @J tiny u ON @K WHERE @B",
               "0SELECT t.k, t.n FROM cached t WHERE t.n @n IN (SELECT v.n FROM tiny v WHERE v.k = t.k)",
               "0SELECT t.k, t.n FROM @U t {LEFT SEMI JOIN small u ON|WHERE EXISTS (SELECT 1 FROM small u WHERE} t.k = u.k AND t.n > u.n{|)}",
               "0SELECT t.k, t.n FROM @U t {LEFT ANTI JOIN big u ON|WHERE NOT EXISTS (SELECT 1 FROM big u WHERE} t.n = u.n AND u.k = 3 AND t.f = u.f{|)}",
               "0SELECT k, count(*), {grouping(k)|0} FROM small GROUP BY {ROLLUP(k)|k UNION ALL SELECT NULL, count(*), 1 FROM small}",
               "0SELECT @i, t.f FROM @U t@w @S SELECT @i, @b FROM @U t@w",
               "0WITH c AS (SELECT * FROM @U t@w) SELECT * FROM (SELECT k, s FROM c @S SELECT n, s FROM c) t WHERE k > 3",
               "0SELECT t.k, t.n, t.x, t.s, t.f, @W, @X FROM @U t@w", "0SELECT t.k, t.n, t.x, t.s, t.f, @X FROM cached t",
               "0SELECT * FROM (SELECT t.k, t.n, @W AS w FROM big t) t WHERE t.k = 3 AND t.n > 0"), NULL},
};
/* clang-format on */

struct writer {
    uint64_t random;
    struct buffer ours, theirs;
    bool joined; /* whether the table u is in scope */
};

static const char *pick(uint64_t *random, const char *const *choices) {
    size_t count = 1;
    while (choices[count]) count++;
    return choices[random_below(random, count)];
}

static void expand(struct writer *writer, const char *template, unsigned depth);

static void expand_part(struct writer *writer, char letter, unsigned depth) {
    bool joined = writer->joined;
    if (letter == 't') {
        expand(writer, joined && random_below(&writer->random, 2) ? "u" : "t", 0);
    } else if (letter == 'F') {
        writer->joined = false;
        expand(writer,
               !joined                            ? "@T t"
               : random_below(&writer->random, 2) ? "@T t @j small u ON @k"
                                                  : "small t @j @T u ON @k",
               depth);
        writer->joined = joined;
    } else {
        /* A table's own query has only its t in scope. */
        writer->joined &= letter != 'U';
        const struct kind *kind = kinds;
        while (kind->letter != letter) kind++;
        bool branches = kind->branches && depth && random_below(&writer->random, 5) < 3;
        const char *chosen = pick(&writer->random, branches ? kind->branches : kind->leaves);
        if (letter == 'R') writer->joined = *chosen++ == '1';
        expand(writer, chosen, depth - branches);
        writer->joined = joined;
    }
}

static void expand(struct writer *writer, const char *template, unsigned depth) {
    bool to_ours = true, to_theirs = true;
    for (const char *at = template; *at; at++) {
        if (*at == '@') {
            expand_part(writer, *++at, depth);
        } else if (*at == '{' || *at == '}' || (*at == '|' && !to_theirs)) {
            to_ours = *at != '|';
            to_theirs = *at != '{';
        } else {
            if (to_ours) buffer_printf(&writer->ours, "%c", *at);
            if (to_theirs) buffer_printf(&writer->theirs, "%c", *at);
        }
    }
}

static void execute(sqlite3 *database, const char *text) {
    cr_assert_eq(sqlite3_exec(database, text, NULL, NULL, NULL), SQLITE_OK, "%s",
                 sqlite3_errmsg(database));
}

/* One value in ten is NULL, but for the first half of the rows, where whole batches have none. */
static void make_table(struct writer *writer, sqlite3 *database, const char *name, int rows) {
    uint64_t *random = &writer->random;
    struct buffer file = {0}, insert = {0};
    buffer_printf(&file, "k,n,x,s,d,f\n");
    buffer_printf(&insert,
                  "CREATE TABLE %s (k INTEGER, n INTEGER, x REAL, s TEXT, d TEXT, f INTEGER);",
                  name);
    for (int row = 0; row < rows; row++) {
        char cells[6][24];
        sprintf(cells[0], "%d", (int)random_below(random, 16));
        sprintf(cells[1], "%d", (int)random_below(random, 101) - 50);
        sprintf(cells[2], "%.2f", (double)random_below(random, 160) / 4 - 20);
        sprintf(cells[3], "%s",
                pick(random,
                     LIST("a", "pear", "fig", "Apple", " banana ", "a rather longer text", "b")));
        sprintf(cells[4], "20%d-0%d-28", 19 + (int)random_below(random, 6),
                1 + (int)random_below(random, 9));
        sprintf(cells[5], "%s", pick(random, LIST("true", "false")));
        buffer_printf(&insert, "INSERT INTO %s VALUES (", name);
        for (int i = 0; i < 6; i++) {
            bool null = row > rows / 2 && random_below(random, 10) == 0;
            const char *quote = !null && (i == 3 || i == 4) ? "'" : "";
            buffer_printf(&file, "%s%c", null ? "" : cells[i], i < 5 ? ',' : '\n');
            buffer_printf(&insert, "%s%s%s%s", quote, null ? "NULL" : cells[i], quote,
                          i < 5 ? "," : ");");
        }
    }
    test_write(name, file.data);
    execute(database, insert.data);
    buffer_printf(
        &writer->ours,
        "CREATE TEMP VIEW %s %s USING csv OPTIONS (path '%s', header 'true', partitions 2);\n",
        name, rows ? "" : "(k BIGINT, n BIGINT, x DOUBLE, s STRING, d DATE, f BOOLEAN)", name);
    buffer_fini(&file);
    buffer_fini(&insert);
}

typedef ARRAY(char *) row_list;

/* Booleans become 0 and 1, and every number gets one spelling. */
static void add_cell(struct buffer *row, const char *text) {
    char *end = NULL;
    double number = text ? strtod(text, &end) : 0;
    if (text && (!strcmp(text, "true") || !strcmp(text, "false")))
        buffer_printf(row, "%d|", *text == 't');
    else if (text && end != text && !*end)
        buffer_printf(row, "%.12g|", number + 0.0);
    else
        buffer_printf(row, "%s|", text ? text : "(null)");
}

static row_list their_rows(sqlite3 *database, const char *query) {
    row_list rows = {0};
    struct buffer row = {0};
    sqlite3_stmt *statement;
    cr_assert_eq(sqlite3_prepare_v2(database, query, -1, &statement, NULL), SQLITE_OK, "%s: %s",
                 query, sqlite3_errmsg(database));
    for (; sqlite3_step(statement) == SQLITE_ROW; row.size = 0) {
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            if (sqlite3_column_type(statement, i) == SQLITE_FLOAT)
                buffer_printf(&row, "%.12g|", sqlite3_column_double(statement, i) + 0.0);
            else
                add_cell(&row, (const char *)sqlite3_column_text(statement, i));
        }
        array_push(&rows, xstrdup(row.data));
    }
    cr_assert_eq(sqlite3_finalize(statement), SQLITE_OK, "%s", query);
    buffer_fini(&row);
    return rows;
}

/* Takes a header, the rows, and the two lines of the query that marks their end. */
static row_list our_rows(char **output) {
    row_list rows = {0};
    struct buffer row = {0};
    strsep(output, "\n");
    for (char *line; (line = strsep(output, "\n")) && strcmp(line, "over") != 0; row.size = 0) {
        for (char *cell; (cell = strsep(&line, ","));) {
            bool quoted = *cell == '"';
            if (quoted) cell[strlen(cell) - 1] = 0;
            add_cell(&row, *cell ? cell + quoted : NULL);
        }
        array_push(&rows, xstrdup(row.data));
    }
    strsep(output, "\n");
    buffer_fini(&row);
    return rows;
}

static int compare_rows(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void compare(const char *query, bool ordered, row_list ours, row_list theirs) {
    cr_assert_eq(ours.count, theirs.count, "%zu rows, and SQLite has %zu: %s", ours.count,
                 theirs.count, query);
    if (!ordered && ours.count) {
        qsort(ours.items, ours.count, sizeof(char *), compare_rows);
        qsort(theirs.items, theirs.count, sizeof(char *), compare_rows);
    }
    for (size_t i = 0; i < ours.count; i++) {
        if (strcmp(ours.items[i], theirs.items[i]) != 0)
            cr_assert_fail("row %zu is %s, and SQLite has %s: %s", i, ours.items[i],
                           theirs.items[i], query);
        free(ours.items[i]);
        free(theirs.items[i]);
    }
    array_fini(&ours);
    array_fini(&theirs);
}

enum { QUERIES = 200 };

/* $LIBRDD_TEST_SEED chooses other queries. */
static void check_queries(uint64_t stream, const char *template, enum job_mode mode,
                          const char *setting) {
    const char *chosen = getenv("LIBRDD_TEST_SEED");
    uint64_t seed = chosen ? strtoull(chosen, NULL, 10) : 1;
    struct writer writer = {.random = random_stream(seed, stream)};
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    execute(database, "PRAGMA case_sensitive_like = true");
    make_table(&writer, database, "big", 5000);
    make_table(&writer, database, "cached", 5000);
    make_table(&writer, database, "small", 100);
    make_table(&writer, database, "tiny", 12);
    make_table(&writer, database, "empty", 0);
    buffer_printf(&writer.ours, "CACHE TABLE cached OPTIONS ('storageLevel' '%s');\n",
                  stream ? "DISK_ONLY" : "MEMORY_ONLY");

    const char *ours[QUERIES], *theirs[QUERIES];
    for (int i = 0; i < QUERIES; i++) {
        size_t start = writer.ours.size;
        writer.theirs.size = 0;
        writer.joined = random_below(&writer.random, 3) == 0;
        expand(&writer, template, 1 + (unsigned)random_below(&writer.random, 3));
        ours[i] = test_format("seed %llu: %s", (unsigned long long)seed, writer.ours.data + start);
        theirs[i] = test_format("%s", writer.theirs.data);
        buffer_printf(&writer.ours, ";\nSELECT 0 AS over;\n");
    }
    test_write("queries.sql", writer.ours.data);
    struct job *job =
        JOB_RUN(.program = "rdd",
                .arguments = LIST("sql", "-q", "--format", "csv", "-f", "queries.sql"),
                .mode = mode, .settings = LIST(setting));
    char *output = test_format("%s", job_output(job));
    for (int i = 0; i < QUERIES; i++) {
        const char *order =
            strstr(ours[i], " ORDER BY h ") ? "" : strstr(ours[i], ": SELECT t.k, ");
        compare(ours[i], order && template[1] == 'Q', our_rows(&output),
                their_rows(database, theirs[i]));
    }
    sqlite3_close(database);
    buffer_fini(&writer.ours);
    buffer_fini(&writer.theirs);
}

#define OPTIMIZED "RDD_SQL_OPTIMIZE=1"
#define AS_WRITTEN "RDD_SQL_OPTIMIZE=0"

Test(sql_random, queries_agree_with_sqlite_locally) {
    check_queries(0, "@Q", JOB_LOCAL, OPTIMIZED);
}
Test(sql_random, queries_agree_with_sqlite_on_mpi) {
    check_queries(1, "@Q", JOB_MPIRUN_MPI, OPTIMIZED);
}
Test(sql_random, joins_subqueries_and_windows_agree_with_sqlite) {
    check_queries(2, "@R", JOB_LOCAL, OPTIMIZED);
}
Test(sql_random, they_agree_without_the_optimizer_too) {
    check_queries(2, "@R", JOB_LOCAL, AS_WRITTEN);
}
