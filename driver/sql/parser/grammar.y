/* The SQL grammar, for Lemon. The first token, which parser.c makes up, says what the text is. */
%name Grammar
%token_prefix TOKEN_
%token_type {struct token}
%extra_context {struct parser *parser}
%stack_size 2000
%include {
#include "driver/sql/parser/parser.h"

#define NONE ((struct syntax_list){0})
#define TEXT(token) token_text(parser->text, token).data
#define SPAN(first, last) span_over((first).span, (last).span)
#define STATEMENT(...) (parser->statement = PARSED(statement, __VA_ARGS__))
}
%syntax_error { parser_syntax_error(parser); }
%stack_overflow { parser_too_deep(parser); }

/* These are names wherever they cannot be keywords. A word that may follow an alias is not among
 * them, or it would be taken for the alias. FOREIGN is any such word that is not supported. */
%fallback WORD ASC BY CACHE CLEAR CREATE CURRENT DESC DESCRIBE DIRECTORY DIV DROP END ESCAPE EXISTS EXPLAIN
    FIRST FOLLOWING FOR GLOBAL GROUPING IF IGNORE ILIKE INSERT
    LAST LAZY NULLS OPTIONS OUTER OVERWRITE PARTITION PARTITIONED PRECEDING RANGE
    RECURSIVE REFRESH REPLACE RESPECT RLIKE ROW ROWS SHOW TABLE TABLES TEMPORARY UNBOUNDED UNCACHE VALUES
    VIEW WITH WITHIN.
%token_class name WORD|FOREIGN|ANTI|CROSS|EXCEPT|FILTER|FULL|GROUP|INNER|INTERSECT|LEFT|LIMIT|NATURAL|OFFSET|ORDER|OVER|RIGHT|SEMI|SETS|UNION|WINDOW.
%token SEMICOLON.

/* In ((SELECT 1)), the outer parentheses belong to the query too. IGNORE NULLS goes with the
 * nearest call, until syntax_call sees that it is meant for the one around that. */
%nonassoc WHOLE.
%nonassoc CLOSE IGNORE.
%left UNION EXCEPT.
%left INTERSECT.
%left OR.
%left AND.
%right NOT.
%left COMPARISON.
%left BIT_OR.
%left BIT_XOR.
%left BIT_AND.
%left PLUS MINUS CONCAT.
%left STAR SLASH PERCENT DIV.
%right SIGN.

input ::= A_STATEMENT statement semicolons.
input ::= SOME_ITEMS items(L). { parser->fragment = L; }
input ::= AN_ORDER sort_keys(L). { parser->fragment = L; }
input ::= SOME_COLUMNS definitions(L). { parser->fragment = L; }
input ::= SOME_OPTIONS option_list(L). { parser->fragment = L; }

semicolons ::= .
semicolons ::= semicolons SEMICOLON.

/* ---- Statements ---- */

statement ::= query(Q). { STATEMENT(STATEMENT_QUERY, .query = Q); }
statement ::= EXPLAIN query(Q). { STATEMENT(STATEMENT_EXPLAIN, .query = Q); }
statement ::= CREATE replace(R) global(G) TEMPORARY VIEW path(N) columns(C) AS query(Q). {
    STATEMENT(STATEMENT_CREATE_VIEW, N, Q, .columns = C, .replace = R, .global = G);
}
statement ::= CREATE replace(R) global(G) TEMPORARY VIEW path(N) columns(C) USING word(F) options(O). {
    STATEMENT(STATEMENT_CREATE_VIEW, N, NULL, F, C, O, .replace = R, .global = G);
}
statement ::= DROP VIEW if_exists(E) path(N). { STATEMENT(STATEMENT_DROP_VIEW, N, .if_exists = E); }
statement ::= SHOW TABLES. { STATEMENT(STATEMENT_SHOW_TABLES); }
statement ::= SHOW TABLES IN|FROM word(N). { STATEMENT(STATEMENT_SHOW_TABLES, N); }
statement ::= DESCRIBE|DESC table_word path(N). { STATEMENT(STATEMENT_DESCRIBE, N); }
statement ::= CACHE lazy(L) TABLE path(N) options(O) cached_query(Q). {
    STATEMENT(STATEMENT_CACHE, N, Q, .options = O, .lazy = L);
}
statement ::= UNCACHE TABLE if_exists(E) path(N). { STATEMENT(STATEMENT_UNCACHE, N, .if_exists = E); }
statement ::= CLEAR CACHE. { STATEMENT(STATEMENT_CLEAR_CACHE); }
statement ::= REFRESH table_word path(N). { STATEMENT(STATEMENT_REFRESH, N); }
statement ::= INSERT OVERWRITE DIRECTORY directory(D) USING word(F) options(O) partitioned_by(P) query(Q). {
    STATEMENT(STATEMENT_INSERT, D, Q, F, P, O);
}
statement ::= INSERT(I) FOREIGN(W). {
    parser_unsupported(parser, SPAN(I, W), "INSERT INTO (use INSERT OVERWRITE DIRECTORY)");
}
%type directory {struct syntax *}
directory(A) ::= . { A = NULL; }
directory(A) ::= STRING(S). { A = syntax_leaf(parser, SYNTAX_NAME, S); }
%type partitioned_by {struct syntax_list}
partitioned_by(A) ::= . { A = NONE; }
partitioned_by(A) ::= PARTITIONED BY OPEN words(W) CLOSE. { A = W; }

statement ::= lasting.
lasting ::= CREATE(A) replace global TABLE|VIEW(B). {
    parser_unsupported(parser, SPAN(A, B), "a table or view that is not a TEMPORARY VIEW");
}
lasting ::= DROP(A) TABLE(B). { parser_unsupported(parser, SPAN(A, B), "DROP TABLE (use DROP VIEW)"); }

%type replace {bool}
replace(A) ::= . { A = false; }
replace(A) ::= OR REPLACE. { A = true; }
%type global {bool}
global(A) ::= . { A = false; }
global(A) ::= GLOBAL. { A = true; }
%type lazy {bool}
lazy(A) ::= . { A = false; }
lazy(A) ::= LAZY. { A = true; }
%type if_exists {bool}
if_exists(A) ::= . { A = false; }
if_exists(A) ::= IF EXISTS. { A = true; }
table_word ::= .
table_word ::= TABLE.

%type cached_query {struct query *}
cached_query(A) ::= . { A = NULL; }
cached_query(A) ::= as query(Q). { A = Q; }
as ::= .
as ::= AS.

%type word {struct syntax *}
word(A) ::= name(N). { A = syntax_leaf(parser, SYNTAX_NAME, N); }
%type path {struct syntax *}
path(A) ::= word(A).
path(A) ::= name(Q) DOT word(N). { A = N; A->qualifier = TEXT(Q); A->span = SPAN(Q, *N); }
%type words {struct syntax_list}
words(A) ::= word(N). { A = list_of(N, NULL); }
words(A) ::= words(L) COMMA word(N). { A = list_with(L, N); }

%type columns {struct syntax_list}
columns(A) ::= . { A = NONE; }
columns(A) ::= OPEN definitions(L) CLOSE. { A = L; }
%type definitions {struct syntax_list}
definitions(A) ::= definition(D). { A = list_of(D, NULL); }
definitions(A) ::= definitions(L) COMMA definition(D). { A = list_with(L, D); }
%type definition {struct syntax *}
definition(A) ::= word(A).
definition(A) ::= word(A) type(T). { A->type = T; }

%type type {rdd_sql_type}
type(A) ::= WORD(N). { A = syntax_type(parser, N, NULL, NULL); }
type(A) ::= WORD(N) OPEN NUMBER(P) CLOSE. { A = syntax_type(parser, N, &P, NULL); }
type(A) ::= WORD(N) OPEN NUMBER(P) COMMA NUMBER(S) CLOSE. { A = syntax_type(parser, N, &P, &S); }

%type options {struct syntax_list}
options(A) ::= . { A = NONE; }
options(A) ::= OPTIONS OPEN option_list(L) CLOSE. { A = L; }
%type option_list {struct syntax_list}
option_list(A) ::= option(O). { A = list_of(O, NULL); }
option_list(A) ::= option_list(L) COMMA option(O). { A = list_with(L, O); }
%type option {struct syntax *}
option(A) ::= WORD|STRING(K) equals STRING|NUMBER|TRUE|FALSE(V). {
    A = syntax_leaf(parser, SYNTAX_OPTION, K);
    A->value = (rdd_value){RDD_STRING, .string = token_text(parser->text, V)};
    A->span = SPAN(K, V);
}
equals ::= .
equals ::= COMPARISON.

/* ---- Queries ---- */

%type query {struct query *}
query(A) ::= bare_query(A).
query(A) ::= enclosed_query(A).
%type enclosed_query {struct query *}
enclosed_query(A) ::= OPEN(O) bare_query(Q) CLOSE(C). { A = Q; A->span = SPAN(O, C); }
enclosed_query(A) ::= OPEN(O) enclosed_query(Q) CLOSE(C). { A = Q; A->span = SPAN(O, C); }

%type bare_query {struct query *}
bare_query(A) ::= body(A).
bare_query(A) ::= operand(Q) ending(E). { A = query_ending(parser, Q, E); }
bare_query(A) ::= with(W) operand(Q). { A = query_with(parser, W, Q); }
bare_query(A) ::= with(W) operand(Q) ending(E). { A = query_with(parser, W, query_ending(parser, Q, E)); }

%type operand {struct query *}
operand(A) ::= body(A).
operand(A) ::= enclosed_query(A).
%type body {struct query *}
body(A) ::= SELECT(S) distinct(D) items(I) from(F) where(W) group_by(G) having(H) windows(N). {
    A = PARSED(query, S.span, D, I, F, W, G, H, .windows = N);
}
body(A) ::= values(V). { A = PARSED(query, V->span, .from = V); }
body(A) ::= operand(L) UNION(O) all(K) operand(R). { A = query_set(parser, O, K, L, R); }
body(A) ::= operand(L) EXCEPT(O) all(K) operand(R). { A = query_set(parser, O, K, L, R); }
body(A) ::= operand(L) INTERSECT(O) all(K) operand(R). { A = query_set(parser, O, K, L, R); }
%type all {bool}
all(A) ::= . { A = false; }
all(A) ::= DISTINCT. { A = false; }
all(A) ::= ALL. { A = true; }

%type with {struct syntax_list}
with(A) ::= WITH common_table(T). { A = list_of(T, NULL); }
with(A) ::= with(L) COMMA common_table(T). { A = list_with(L, T); }
with(A) ::= WITH(W) RECURSIVE(R). { A = NONE; parser_unsupported(parser, SPAN(W, R), "WITH RECURSIVE"); }
%type common_table {struct syntax *}
common_table(A) ::= word(A) AS enclosed_query(Q). { A->query = Q; }
common_table(A) ::= word(A) enclosed_query(Q). { A->query = Q; }
common_table(A) ::= word(A) OPEN words(C) CLOSE as enclosed_query(Q). { A->children = C; A->query = Q; }

%type ending {struct query *}
ending(A) ::= order_by(O). { A = PARSED(query, .order_by = O); }
ending(A) ::= order_by(O) limits(L). { A = L; A->order_by = O; }
ending(A) ::= limits(A).
%type limits {struct query *}
limits(A) ::= limit(L). { A = PARSED(query, .limit = L); }
limits(A) ::= limit(L) OFFSET expression(O). { A = PARSED(query, .limit = L, .offset = O); }
limits(A) ::= OFFSET expression(O). { A = PARSED(query, .offset = O); }

%type distinct {bool}
distinct(A) ::= . { A = false; }
distinct(A) ::= ALL. { A = false; }
distinct(A) ::= DISTINCT. { A = true; }

%type items {struct syntax_list}
items(A) ::= item(I). { A = list_of(I, NULL); }
items(A) ::= items(L) COMMA item(I). { A = list_with(L, I); }
%type item {struct syntax *}
item(A) ::= expression(A).
item(A) ::= expression(A) alias(N). { A->alias = N; }
item(A) ::= STAR(S). { A = syntax_leaf(parser, SYNTAX_STAR, S); }
item(A) ::= name(Q) DOT STAR(S). {
    A = syntax_leaf(parser, SYNTAX_STAR, S);
    A->qualifier = TEXT(Q);
    A->span = SPAN(Q, S);
}
%type alias {const char *}
alias(A) ::= WORD(N). { A = TEXT(N); }
alias(A) ::= AS name(N). { A = TEXT(N); }

%type from {struct from *}
%type joined {struct from *}
from(A) ::= . { A = NULL; }
from(A) ::= FROM joined(J). { A = J; }
joined(A) ::= source(A).
joined(A) ::= join(A).

/* As in Spark, a comma binds as tightly as JOIN. */
%type join {struct from *}
join(A) ::= joined(L) COMMA(C) source(R). { A = PARSED(from, FROM_JOIN, C.span, .left = L, .right = R); }
join(A) ::= two_sides(A).
join(A) ::= two_sides(A) ON expression(E). { A->on = E; }
join(A) ::= two_sides(A) USING OPEN words(W) CLOSE. { A->shared = W; }
join(A) ::= joined(L) NATURAL join_kind(K) JOIN(J) source(R). {
    A = PARSED(from, FROM_JOIN, J.span, .left = L, .right = R, .join = K, .natural = true);
}
%type two_sides {struct from *}
two_sides(A) ::= joined(L) join_kind(K) JOIN(J) source(R). {
    A = PARSED(from, FROM_JOIN, J.span, .left = L, .right = R, .join = K);
}
%type join_kind {enum join_kind}
join_kind(A) ::= . { A = JOIN_INNER; }
join_kind(A) ::= INNER|CROSS. { A = JOIN_INNER; }
join_kind(A) ::= LEFT outer. { A = JOIN_LEFT; }
join_kind(A) ::= RIGHT outer. { A = JOIN_RIGHT; }
join_kind(A) ::= FULL outer. { A = JOIN_FULL; }
join_kind(A) ::= left SEMI. { A = JOIN_SEMI; }
join_kind(A) ::= left ANTI. { A = JOIN_ANTI; }
outer ::= .
outer ::= OUTER.
left ::= .
left ::= LEFT.

%type enclosed_join {struct from *}
enclosed_join(A) ::= OPEN join(J) CLOSE. { A = J; }
enclosed_join(A) ::= OPEN named(J) CLOSE. { A = PARSED(from, FROM_ENCLOSED, J->span, .left = J); }

%type source {struct from *}
source(A) ::= named(A).
source(A) ::= values(A).
%type named {struct from *}
named(A) ::= unnamed(A).
named(A) ::= unnamed(A) alias(N) column_names(C). { A->alias = N; A->column_names = C; }
%type unnamed {struct from *}
unnamed(A) ::= path(N). { A = PARSED(from, FROM_VIEW, N->span, N); }
unnamed(A) ::= plain_call(C). { A = PARSED(from, FROM_FUNCTION, C->span, C); }
unnamed(A) ::= enclosed_query(Q). [WHOLE] { A = PARSED(from, FROM_QUERY, Q->span, .query = Q); }
unnamed(A) ::= enclosed_join(A).
%type column_names {struct syntax_list}
column_names(A) ::= . { A = NONE; }
column_names(A) ::= OPEN words(W) CLOSE. { A = W; }

%right ROWS_END.
%right COMMA.
%type values {struct from *}
values(A) ::= VALUES(V) rows(R). [ROWS_END] { A = PARSED(from, FROM_VALUES, V.span, .rows = R); }
values(A) ::= VALUES(V) rows(R) alias(N) column_names(C). {
    A = PARSED(from, FROM_VALUES, V.span, .rows = R, .alias = N, .column_names = C);
}
%type rows {struct syntax_list}
rows(A) ::= row(R). { A = list_of(R, NULL); }
rows(A) ::= rows(L) COMMA row(R). { A = list_with(L, R); }
%type row {struct syntax *}
row(A) ::= OPEN(O) expressions(L) CLOSE(C). { A = syntax_parent(parser, SYNTAX_ROW, "", SPAN(O, C), L); }
row(A) ::= literal(E). { A = syntax_parent(parser, SYNTAX_ROW, "", E->span, list_of(E, NULL)); }

%type where {struct syntax *}
where(A) ::= . { A = NULL; }
where(A) ::= WHERE expression(E). { A = E; }
%type group_by {struct syntax_list}
group_by(A) ::= . { A = NONE; }
group_by(A) ::= GROUP BY groups(L). { A = L; }
group_by(A) ::= GROUP BY every_item(I). { A = list_of(I, NULL); }
group_by(A) ::= GROUP BY groups(L) WITH(W) WORD(K). {
    A = list_of(syntax_parent(parser, SYNTAX_CALL, TEXT(K), SPAN(W, K), L), NULL);
    if (!same_name(TEXT(K), "rollup") && !same_name(TEXT(K), "cube"))
        parser_unsupported(parser, SPAN(W, K), "anything but ROLLUP or CUBE after WITH");
}
/* The keys that come before the sets only fix the order of the bits of grouping_id(). */
group_by(A) ::= GROUP BY groups(L) grouping_sets(S). {
    struct syntax *keys = syntax_parent(parser, SYNTAX_ROW, "", S->span, L);
    keys->flags = SYNTAX_ONLY_NAMES_KEYS;
    A = list_of(keys, S);
}
%type groups {struct syntax_list}
groups(A) ::= group(G). { A = list_of(G, NULL); }
groups(A) ::= groups(L) COMMA group(G). { A = list_with(L, G); }
%type group {struct syntax *}
group(A) ::= expression(A).
group(A) ::= grouping_sets(A).
group(A) ::= OPEN(O) CLOSE(C). { A = syntax_parent(parser, SYNTAX_ROW, "", SPAN(O, C), NONE); }
%type grouping_sets {struct syntax *}
grouping_sets(A) ::= GROUPING(G) SETS OPEN groups(L) CLOSE(C). {
    A = syntax_parent(parser, SYNTAX_CALL, GROUPING_SETS, SPAN(G, C), L);
}
%type every_item {struct syntax *}
every_item(A) ::= ALL(W). { A = syntax_leaf(parser, SYNTAX_STAR, W); A->flags = SYNTAX_ALL; }
%type having {struct syntax *}
having(A) ::= . { A = NULL; }
having(A) ::= HAVING expression(E). { A = E; }
%type limit {struct syntax *}
limit(A) ::= LIMIT ALL. { A = NULL; }
limit(A) ::= LIMIT expression(E). { A = E; }

%type order_by {struct syntax_list}
order_by(A) ::= ORDER BY sort_keys(L). { A = L; }
order_by(A) ::= ORDER BY every_item(I) direction(D) nulls(N). { I->flags |= D | N; A = list_of(I, NULL); }
%type sort_keys {struct syntax_list}
sort_keys(A) ::= sort_key(K). { A = list_of(K, NULL); }
sort_keys(A) ::= sort_keys(L) COMMA sort_key(K). { A = list_with(L, K); }
%type sort_key {struct syntax *}
sort_key(A) ::= expression(A) direction(D) nulls(N). { A->flags |= D | N; }
%type direction {unsigned}
direction(A) ::= . { A = 0; }
direction(A) ::= ASC. { A = 0; }
direction(A) ::= DESC. { A = SYNTAX_DESCENDING; }
%type nulls {unsigned}
nulls(A) ::= . { A = 0; }
nulls(A) ::= NULLS FIRST. { A = SYNTAX_NULLS_FIRST; }
nulls(A) ::= NULLS LAST. { A = SYNTAX_NULLS_LAST; }

/* ---- Windows ---- */

%type windows {struct syntax_list}
windows(A) ::= . { A = NONE; }
windows(A) ::= WINDOW named_windows(L). { A = L; }
%type named_windows {struct syntax_list}
named_windows(A) ::= named_window(W). { A = list_of(W, NULL); }
named_windows(A) ::= named_windows(L) COMMA named_window(W). { A = list_with(L, W); }
%type named_window {struct syntax *}
named_window(A) ::= word(A) AS window(W). { A->window = W; }

%type window {struct window_syntax *}
window(A) ::= WORD(N). { A = PARSED(window_syntax, N.span, .reference = TEXT(N)); }
window(A) ::= OPEN(O) partition_by(P) window_order(K) frame(F) CLOSE(C). {
    A = F;
    A->span = SPAN(O, C);
    A->partition_by = P;
    A->order_by = K;
}
%type partition_by {struct syntax_list}
partition_by(A) ::= . { A = NONE; }
partition_by(A) ::= PARTITION BY expressions(L). { A = L; }
%type window_order {struct syntax_list}
window_order(A) ::= . { A = NONE; }
window_order(A) ::= order_by(A).
%type frame {struct window_syntax *}
frame(A) ::= . { A = PARSED(window_syntax, .has_frame = false); }
frame(A) ::= ROWS|RANGE(U) edge(S). {
    A = PARSED(window_syntax, .has_frame = true, .by_rows = U.kind == TOKEN_ROWS, .start = S, .end = {S.span});
}
frame(A) ::= ROWS|RANGE(U) BETWEEN edge(S) AND edge(E). {
    A = PARSED(window_syntax, .has_frame = true, .by_rows = U.kind == TOKEN_ROWS, .start = S, .end = E);
}
%type edge {struct edge_syntax}
edge(A) ::= CURRENT(C) ROW(R). { A = (struct edge_syntax){.span = SPAN(C, R)}; }
edge(A) ::= UNBOUNDED(U) PRECEDING|FOLLOWING(D). {
    A = (struct edge_syntax){SPAN(U, D), NULL, true, D.kind == TOKEN_FOLLOWING};
}
edge(A) ::= value(V) PRECEDING|FOLLOWING(D). {
    A = (struct edge_syntax){SPAN(*V, D), V, false, D.kind == TOKEN_FOLLOWING};
}

/* ---- Expressions ---- */

%type expressions {struct syntax_list}
expressions(A) ::= expression(E). { A = list_of(E, NULL); }
expressions(A) ::= expressions(L) COMMA expression(E). { A = list_with(L, E); }

%type expression {struct syntax *}
expression(A) ::= value(A).
expression(A) ::= expression(L) OR expression(R). { A = syntax_binary(parser, "or", L, R); }
expression(A) ::= expression(L) AND expression(R). { A = syntax_binary(parser, "and", L, R); }
expression(A) ::= NOT(N) expression(E). {
    A = syntax_parent(parser, SYNTAX_OPERATOR, "not", SPAN(N, *E), list_of(E, NULL));
}
expression(A) ::= value(V) not(N) BETWEEN value(L) AND value(H). {
    A = syntax_test(parser, "between", N, V, list_of(L, H), H->span);
}
expression(A) ::= value(V) not(N) IN OPEN expressions(L) CLOSE(C). {
    A = syntax_test(parser, "in", N, V, L, C.span);
}
expression(A) ::= value(V) not(N) IN enclosed_query(Q). {
    A = syntax_subquery(parser, "in", V->span, list_of(V, NULL), Q);
    if (N) A = syntax_parent(parser, SYNTAX_OPERATOR, "not", A->span, list_of(A, NULL));
}
expression(A) ::= value(A) COMPARISON ALL(W). {
    parser_unsupported(parser, W.span, "a comparison with ALL (use NOT EXISTS)");
}
expression(A) ::= value(V) not(N) LIKE|ILIKE(O) value(P). {
    A = syntax_like(parser, O, N, V, P);
}
expression(A) ::= value(V) not(N) LIKE|ILIKE(O) ALL OPEN expressions(L) CLOSE(C). {
    A = syntax_like(parser, O, N, V, syntax_parent(parser, SYNTAX_CALL, "all", SPAN(O, C), L));
}
expression(A) ::= value(V) not(N) LIKE|ILIKE(O) value(P) ESCAPE literal(E). {
    A = syntax_test(parser, TEXT(O), N, V, list_of(P, E), E->span);
}
expression(A) ::= value(V) not(N) RLIKE value(P). {
    A = syntax_test(parser, "rlike", N, V, list_of(P, NULL), P->span);
}
expression(A) ::= value(V) IS not(N) NULL(E). { A = syntax_test(parser, "isnull", N, V, NONE, E.span); }
expression(A) ::= value(V) IS not(N) truth(T). {
    A = syntax_test(parser, "<=>", N, V, list_of(T, NULL), T->span);
}
expression(A) ::= value(V) IS not(N) DISTINCT FROM value(R). {
    A = syntax_test(parser, "<=>", !N, V, list_of(R, NULL), R->span);
}
%type not {bool}
not(A) ::= . { A = false; }
not(A) ::= NOT. { A = true; }

%type value {struct syntax *}
value(A) ::= value(L) COMPARISON(O) value(R). { A = syntax_binary(parser, TEXT(O), L, R); }
value(A) ::= value(L) PLUS|MINUS|CONCAT(O) value(R). { A = syntax_binary(parser, TEXT(O), L, R); }
value(A) ::= value(L) STAR|SLASH|PERCENT|DIV(O) value(R). { A = syntax_binary(parser, TEXT(O), L, R); }
value(A) ::= value(L) BIT_AND value(R). { A = syntax_binary(parser, "&", L, R); }
value(A) ::= value(L) BIT_XOR value(R). { A = syntax_binary(parser, "^", L, R); }
value(A) ::= value(L) BIT_OR value(R). { A = syntax_binary(parser, "|", L, R); }
value(A) ::= PLUS|MINUS|BIT_NOT(S) value(V). [SIGN] {
    const char *name = S.kind == TOKEN_MINUS  ? "negative"
                       : S.kind == TOKEN_PLUS ? "positive"
                                              : "bitwise_not";
    A = syntax_parent(parser, SYNTAX_OPERATOR, name, SPAN(S, *V), list_of(V, NULL));
}
value(A) ::= primary(A).

%type primary {struct syntax *}
primary(A) ::= literal(A).
primary(A) ::= path(A).
primary(A) ::= call(A).
primary(A) ::= OPEN(O) expression(E) CLOSE(C). { A = E; A->span = SPAN(O, C); }
primary(A) ::= OPEN(O) expression(E) COMMA expressions(L) CLOSE(C). {
    A = syntax_parent(parser, SYNTAX_ROW, "", SPAN(O, C), list_joined(list_of(E, NULL), L));
}
primary(A) ::= enclosed_query(Q). [WHOLE] { A = syntax_subquery(parser, "", Q->span, NONE, Q); }
primary(A) ::= EXISTS_IN(E) enclosed_query(Q). { A = syntax_subquery(parser, "exists", E.span, NONE, Q); }
primary(A) ::= INTERVAL(I). { A = syntax_interval(parser, I); }
primary(A) ::= CAST|TRY_CAST(W) OPEN expression(E) AS type(T) CLOSE(C). {
    A = syntax_parent(parser, SYNTAX_CAST, "", SPAN(W, C), list_of(E, NULL));
    A->type = T;
    A->flags = W.kind == TOKEN_TRY_CAST ? SYNTAX_TRY : 0;
}
primary(A) ::= primary(E) COLONS(C) type(T). {
    A = syntax_parent(parser, SYNTAX_CAST, "", SPAN(*E, C), list_of(E, NULL));
    A->type = T;
}
primary(A) ::= EXTRACT(W) OPEN WORD(F) FROM expression(E) CLOSE(C). {
    A = syntax_parent(parser, SYNTAX_CALL, TEXT(F), SPAN(W, C), list_of(E, NULL));
    A->flags = SYNTAX_EXTRACT;
}
primary(A) ::= CASE(W) subject(S) whens(L) otherwise(E) END(C). {
    struct syntax_list parts = list_with(list_joined(list_of(S, NULL), L), E);
    A = syntax_parent(parser, SYNTAX_CASE, "", SPAN(W, C), parts);
    A->flags = S ? SYNTAX_HAS_SUBJECT : 0;
}
%type subject {struct syntax *}
subject(A) ::= . { A = NULL; }
subject(A) ::= expression(A).
%type whens {struct syntax_list}
whens(A) ::= WHEN expression(W) THEN expression(T). { A = list_of(W, T); }
whens(A) ::= whens(L) WHEN expression(W) THEN expression(T). { A = list_joined(L, list_of(W, T)); }
%type otherwise {struct syntax *}
otherwise(A) ::= . { A = NULL; }
otherwise(A) ::= ELSE expression(E). { A = E; }

%type literal {struct syntax *}
literal(A) ::= truth(A).
literal(A) ::= name(T) STRING(S). { A = syntax_typed_literal(parser, T, S); }
literal(A) ::= NULL(N). { A = syntax_literal(parser, rdd_null(), N.span); }
literal(A) ::= NUMBER(N). { A = syntax_leaf(parser, SYNTAX_NUMBER, N); }
literal(A) ::= STRING(S). {
    A = syntax_literal(parser, (rdd_value){RDD_STRING, .string = token_text(parser->text, S)}, S.span);
}
%type truth {struct syntax *}
truth(A) ::= TRUE|FALSE(T). { A = syntax_literal(parser, rdd_bool(T.kind == TOKEN_TRUE), T.span); }

%type call {struct syntax *}
call(A) ::= filtered_call(A). [WHOLE]
call(A) ::= filtered_call(A) OVER window(W). { syntax_set_window(parser, A, W); }
%type filtered_call {struct syntax *}
filtered_call(A) ::= plain_call(A).
filtered_call(A) ::= filtered_call(A) FILTER OPEN WHERE expression(E) CLOSE(C). {
    if (A->filter) parser_unsupported(parser, E->span, "a second FILTER");
    A->filter = E;
    A->span = SPAN(*A, C);
    A->depth = MAX(A->depth, E->depth + 1);
}
filtered_call(A) ::= filtered_call(A) IGNORE NULLS. { A->flags |= SYNTAX_IGNORE_NULLS; }
filtered_call(A) ::= filtered_call(A) RESPECT NULLS.
filtered_call(A) ::= plain_call(A) WITHIN GROUP OPEN ORDER BY sort_key(K) CLOSE(C). {
    A->within = K;
    A->span = SPAN(*A, C);
    A->depth = MAX(A->depth, K->depth + 1);
}

%type plain_call {struct syntax *}
plain_call(A) ::= name(N) OPEN CLOSE(C). { A = syntax_parent(parser, SYNTAX_CALL, TEXT(N), SPAN(N, C), NONE); }
plain_call(A) ::= name(N) OPEN STAR(S) CLOSE(C). {
    struct syntax_list star = list_of(syntax_leaf(parser, SYNTAX_STAR, S), NULL);
    A = syntax_parent(parser, SYNTAX_CALL, TEXT(N), SPAN(N, C), star);
}
plain_call(A) ::= name(N) OPEN distinct(D) expressions(L) CLOSE(C). {
    A = syntax_call(parser, TEXT(N), SPAN(N, C), L);
    A->flags |= D ? SYNTAX_DISTINCT : 0;
}
plain_call(A) ::= name(N) OPEN distinct expressions(L) IGNORE NULLS CLOSE(C). {
    A = syntax_parent(parser, SYNTAX_CALL, TEXT(N), SPAN(N, C), L);
    A->flags = SYNTAX_IGNORE_NULLS;
}
plain_call(A) ::= name(N) OPEN distinct expression(S) FROM expression(P) length(L) CLOSE(C). {
    A = syntax_call_with_from(parser, TEXT(N), SPAN(N, C), S, list_of(P, L));
}
plain_call(A) ::= name(N) OPEN SELECT. {
    parser_unsupported(parser, N.span, N.kind == TOKEN_FOREIGN ? TEXT(N) : "a bare subquery in ANY, SOME or a function");
    A = syntax_leaf(parser, SYNTAX_CALL, N);
}
%type length {struct syntax *}
length(A) ::= . { A = NULL; }
length(A) ::= FOR expression(E). { A = E; }
