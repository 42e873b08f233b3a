/* SQL text as a tree, and errors that point into the text. Any thread. */
#ifndef DRIVER_SQL_PARSER_SYNTAX_H
#define DRIVER_SQL_PARSER_SYNTAX_H

#include "runtime/base/arena.h"
#include "runtime/base/error.h"
#include "runtime/data/value.h"
#include "runtime/plan/parameters.h"

#define MAX_SQL_BYTES (16 * MIB)
/* The most levels in an expression. Each operator in a chain such as a + b + c is one level. */
enum { MAX_NESTING = 1000 };

struct span {
    uint32_t start, end;
};

static inline struct span span_over(struct span first, struct span last) {
    return (struct span){first.start, last.end};
}

/* A text that is being parsed or analysed. */
struct sql_text {
    rdd_bytes text;
    struct arena *arena;
    struct error *error;
};

/* Records the first error, followed by the line that holds `span` with that part marked. */
void report_error(const struct sql_text *text, struct span span, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* For `return refuse(text, span, "...")`, in a function that returns a pointer. */
#define refuse(...) (report_error(__VA_ARGS__), NULL)

struct syntax_list {
    struct syntax *first, *last;
    uint32_t count;
};

#define syntax_each(item, list) \
    for (const struct syntax *item = (list).first; item; (item) = (item)->next)

enum syntax_kind {
    SYNTAX_LITERAL,  /* `value`, which is read as `type` if that is set */
    SYNTAX_NUMBER,   /* `name` is its text */
    SYNTAX_NAME,     /* a column or view; or a column's definition, with `type` */
    SYNTAX_STAR,     /* these two may have a `qualifier` */
    SYNTAX_CALL,     /* of the function `name` */
    SYNTAX_OPERATOR, /* `name` is "+", "and", "between" and so on */
    SYNTAX_CASE,     /* WHEN and THEN by turns, perhaps after a subject and before an ELSE */
    SYNTAX_CAST,     /* to `type` */
    SYNTAX_INTERVAL, /* months and microseconds; `type` is what adding it to a DATE gives */
    SYNTAX_SUBQUERY, /* `query`; `name` is "exists", "in" with one child, or "" for a value */
    SYNTAX_ROW,
    SYNTAX_OPTION /* `name` and `value` */
};

enum {
    SYNTAX_DISTINCT = 1,
    SYNTAX_TRY = 2,
    SYNTAX_HAS_SUBJECT = 4,
    SYNTAX_DESCENDING = 8,
    SYNTAX_NULLS_FIRST = 16,
    SYNTAX_NULLS_LAST = 32,
    SYNTAX_EXTRACT = 64, /* a call that was written EXTRACT(name FROM ...) */
    SYNTAX_IGNORE_NULLS = 128,
    SYNTAX_ALL = 256,            /* a SYNTAX_STAR that stands for the ALL of GROUP BY or ORDER BY */
    SYNTAX_ONLY_NAMES_KEYS = 512 /* the a, b of GROUP BY a, b GROUPING SETS (...) */
};

/* The name of the call that stands for GROUPING SETS (...). */
#define GROUPING_SETS "grouping sets"

struct syntax {
    enum syntax_kind kind;
    unsigned flags;
    struct span span;
    const char *name;
    const char *qualifier;
    const char *alias;
    rdd_value value;
    rdd_sql_type type;
    uint32_t depth;
    struct syntax_list children;
    const struct syntax *filter;        /* of a call: the condition of FILTER (WHERE ...) */
    const struct syntax *within;        /* of a call: the key of WITHIN GROUP (ORDER BY ...) */
    const struct window_syntax *window; /* of a call with OVER, or of a name in a WINDOW clause */
    const struct query *query;          /* of a subquery, or of a name in WITH */
    struct syntax *next;
};

/* Where a frame starts or ends. With no offset, it is either unbounded or the current row. */
struct edge_syntax {
    struct span span;
    const struct syntax *offset;
    bool unbounded, following;
};

struct window_syntax {
    struct span span;
    const char
        *reference; /* the name of a window that is defined elsewhere, in place of the rest */
    struct syntax_list partition_by, order_by;
    bool has_frame, by_rows;
    struct edge_syntax start, end;
};

enum from_kind {
    FROM_VIEW,
    FROM_QUERY,
    FROM_VALUES,
    FROM_FUNCTION,
    FROM_JOIN,
    FROM_SET,     /* the rows of a UNION, INTERSECT or EXCEPT of `left` and `right` */
    FROM_ENCLOSED /* `left`, in parentheses */
};

enum set_operator { SET_UNION, SET_INTERSECT, SET_EXCEPT };

struct from {
    enum from_kind kind;
    struct span span;
    const struct syntax *name; /* of the view; or the function's call */
    const struct query *query;
    struct syntax_list rows;
    const struct from *left, *right;
    enum join_kind join;
    const struct syntax *on;   /* a join has at most one of these three */
    struct syntax_list shared; /* the columns of USING */
    bool natural;
    enum set_operator set_operator;
    bool all; /* the set operation keeps duplicates */
    const char *alias;
    struct syntax_list column_names;
};

struct query {
    struct span span;
    bool distinct;
    struct syntax_list items; /* none means every column */
    const struct from *from;
    const struct syntax *where;
    struct syntax_list group_by;
    const struct syntax *having;
    struct syntax_list order_by;
    const struct syntax *limit, *offset;
    struct syntax_list windows; /* names, each with its `window` */
    struct syntax_list with;    /* names, each with its `query`, and its columns as children */
};

enum statement_kind {
    STATEMENT_QUERY,
    STATEMENT_EXPLAIN,
    STATEMENT_CREATE_VIEW,
    STATEMENT_DROP_VIEW,
    STATEMENT_SHOW_TABLES,
    STATEMENT_DESCRIBE,
    STATEMENT_CACHE,
    STATEMENT_UNCACHE,
    STATEMENT_CLEAR_CACHE,
    STATEMENT_REFRESH,
    STATEMENT_INSERT /* `name` is the folder or NULL, and `columns` are those to partition by */
};

struct statement {
    enum statement_kind kind;
    const struct syntax *name;
    const struct query *query;
    const struct syntax *format; /* after USING */
    struct syntax_list columns;
    struct syntax_list options;
    bool replace, global, lazy, if_exists;
};

/* NULL on failure. */
const struct statement *parse_statement(const struct sql_text *text);

/* The parts of SQL that the DataFrame calls take. */
enum fragment { FRAGMENT_ITEMS, FRAGMENT_ORDER, FRAGMENT_COLUMNS, FRAGMENT_OPTIONS };
bool parse_fragment(const struct sql_text *text, enum fragment fragment, struct syntax_list *list);

/* Takes the next statement that is not empty off the front of `script`, without its semicolon.
 * False if no semicolon ends one; then `statement` is the rest, which is empty if that holds only
 * space and comments. */
bool next_statement(rdd_bytes *script, rdd_bytes *statement);

/* The name that Spark gives a column computed so: "(id + 1)", "sum(price)". */
const char *syntax_title(struct arena *arena, const struct syntax *syntax);

static inline bool same_name(const char *a, const char *b) { return is_word(rdd_text(a), b); }

#endif
