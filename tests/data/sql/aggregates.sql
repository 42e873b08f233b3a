-- Only the range of a sum's result counts, whatever the order of the rows.
CREATE TEMP VIEW turns AS SELECT id, if(id % 2 = 0, 1, -1) * 100000000000000000 AS v FROM range(0, 512, 1, 1)
SELECT id div 512, sum(v) FROM turns GROUP BY 1
=> 0,0;
SELECT sum(if(id < 5000, 1, -1) * 9223372036854775807), sum(DISTINCT if(id < 5000, 9223372036854775807 - id, id - 5000 - 9223372036854775807)) FROM range(0, 10000, 1, 4)
=> 0,0;
SELECT min(s), max(s), count(*) FROM (SELECT sum(if(id < 5000, 1, -1) * 9223372036854775807) AS s FROM range(0, 10000, 1, 4) GROUP BY id % 100)
=> 0,0,100;
SELECT sum(col1) FROM VALUES (-9223372036854775808), (-1), (1)
=> -9223372036854775808;
SELECT sum(col1) FROM VALUES (-9223372036854775808), (-1)
=> error: a sum overflows BIGINT
SELECT id % 2, sum(9223372036854775807) FROM range(4) GROUP BY 1
=> error: a sum overflows BIGINT

-- A group with no values has NULL for each total but its counts, also when other tasks have some.
CREATE TEMP VIEW sparse AS SELECT id % 3 AS k, if(id % 3 = 1 AND id > 7000 OR id = 2, id, NULL) AS v FROM range(0, 9000, 1, 3)
SELECT k, count(*), count(v), sum(v), sum(double(v)), min(v), max(-v), min(string(v)), max(v > 2), min(date_from_unix_date(v)) FROM sparse GROUP BY k ORDER BY k
=> 0,3000,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL;1,3000,666,5328333,5328333.0,7003,-7003,7003,true,1989-03-05;2,3000,1,2,2.0,2,-2,2,false,1970-01-03;
SELECT count(v), min(v), max(-v), max(string(v)) FROM sparse
=> 667,2,-2,8998;
SELECT min(col1), max(col1), count(col1) FROM VALUES ('b'), (NULL), ('')
=> ,b,2;

-- Keys start packed, and keep their totals when a longer key and then a NULL arrive.
CREATE TEMP VIEW shapes AS SELECT string(if(id < 5000, id % 2, id % 2 * 10)) AS a, if(id < 9000, id % 4 < 2, NULL) AS b FROM range(0, 10000, 1, 1)
SELECT a, b, count(*) FROM shapes GROUP BY a, b ORDER BY a, b
=> 0,NULL,500;0,false,2250;0,true,2250;1,false,1250;1,true,1250;10,NULL,500;10,false,1000;10,true,1000;
SELECT count(*), min(n), max(n), count(d) FROM (SELECT d, count(*) AS n FROM (SELECT date_from_unix_date(nullif(id % 5000, 4999)) AS d, id < 0 AS b FROM range(0, 10000, 1, 1)) GROUP BY d, b)
=> 5000,2,2,4999;

-- Statistics merge across tasks, and keep their digits around a large mean.
CREATE TEMP VIEW samples AS SELECT id, id % 3 AS k, nullif(id * id % 101, 0) AS x, id % 7 + id div 1000 AS y FROM range(0, 9000, 1, 4)
SELECT k, round(stddev(x), 6), round(var_pop(x + 1e9), 3), round(corr(id, y), 6), round(covar_samp(x, y), 6) FROM samples GROUP BY k ORDER BY k
=> 0,30.161883,909.433,0.785773,-0.031172;1,30.161138,909.388,0.785709,-0.13701;2,30.207086,912.161,0.785863,-0.186735;
SELECT variance(col1), stddev_pop(col1), covar_pop(col1, NULL), round(stddev(DISTINCT col1), 1) FROM VALUES (5), (NULL)
=> NULL,0.0,NULL,NULL;
SELECT median(x), percentile(x, 0.999), percentile(id, 0), percentile(id, 1), median(id * 0.5), percentile_approx(id, 0.5) FROM samples WHERE id < 4000
=> 52.0,100.0,0.0,3999.0,999.75,1999;
SELECT k, median(id), percentile(id, 0.25) FILTER (WHERE id > 8990), count(DISTINCT y), sum(y) FROM samples GROUP BY k HAVING k > 0 ORDER BY k
=> 1,4499.5,8993.5,15,20996;2,4500.5,8994.5,15,21003;
SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY col1 DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY col1), percentile_disc(0.5) WITHIN GROUP (ORDER BY col1 DESC), percentile_disc(0) WITHIN GROUP (ORDER BY col1) FROM VALUES (40), (10), (NULL), (20), (30)
=> 31.0,20.0,30.0,10.0;
SELECT median(id), percentile_approx(id, 0.5), count(*) FROM range(0)
=> NULL,NULL,0;
SELECT col1, median(col2) FROM VALUES (1, NULL), (NULL, 2), (NULL, 5) GROUP BY 1 ORDER BY 1
=> NULL,3.5;1,NULL;
SELECT id, median(id * id) OVER (PARTITION BY id % 2) FROM range(5) ORDER BY id
=> 0,4.0;1,5.0;2,4.0;3,5.0;4,4.0;
SELECT id, (SELECT median(y) FROM samples WHERE k = r.id) FROM range(2, 4) r ORDER BY id
=> 2,7.0;3,NULL;
SELECT percentile(id, 1.5) FROM samples
=> error: percentile needs a constant from 0 to 1

-- first and last follow the order of the rows, and take a NULL unless told otherwise.
SELECT first(x), first(x, true), first(string(x)) IGNORE NULLS, last(id), last(nullif(id, 8999)), last(nullif(id, 8999), true) FROM samples
=> NULL,1,1,8999,NULL,8998;
SELECT k, first(id), last(string(id)), first(id) FILTER (WHERE id > 5000) FROM samples GROUP BY k ORDER BY k
=> 0,0,8997,5001;1,1,8998,5002;2,2,8999,5003;
SELECT k, min_by(string(id), abs(id - 5000.25)), max_by(id * 0.5, string(id)), min_by(x, id), max_by(id, nullif(id, 8999)) FROM samples GROUP BY k ORDER BY k
=> 0,5001,499.5,NULL,8997;1,4999,498.5,1,8998;2,5000,499.0,4,8996;
SELECT min_by(col1, col2), max_by(col1, col2), min_by(col1, CAST(NULL AS INT)) FROM VALUES ('', 'a'), ('x', 'a '), (NULL, 'b'), ('y', NULL)
=> ,NULL,NULL;
SELECT count_if(x > 50), bool_and(x > 0), bool_or(x > 100), count(x, y), count(DISTINCT k, x), count(*) FILTER (WHERE y = 3), sum(DISTINCT y) FILTER (WHERE k = 1) FROM samples
=> 4453,true,false,8910,150,572,105;
SELECT sum(100 div id) FILTER (WHERE id > 0) FROM samples
=> 482;

-- Only the range of the result counts for decimals too, though the sum passes 128 bits on the way.
SELECT sum(if(id < 5000, 99999999999999999999999999999999999999, -99999999999999999999999999999999999999)) FROM range(0, 10001, 1, 4)
=> -99999999999999999999999999999999999999;
SELECT sum(85070591730234615865843651857942052864) FROM range(4)
=> error: a sum overflows DECIMAL(38,0)

-- Keys that seldom repeat pass the table by before the shuffle, and are merged after it.
SELECT count(*), sum(n), sum(s), max(m), min(f) FROM (SELECT count(*) AS n, sum(nullif(id, 3)) AS s, max(id) AS m, first(id) AS f FROM range(0, 150000, 1, 1) GROUP BY id % 100000)
=> 100000,150000,11249924997,149999,0;
SELECT sum(d), min(t), count(t), sum(v), max(w) FROM (SELECT sum(id * 0.5) AS d, max(string(nullif(id, 99999))) AS t, var_pop(nullif(id, 149999)) AS v, sum(double(id)) AS w FROM range(0, 150000, 1, 1) GROUP BY id % 100000)
=> 5624962500.0,100000,99999,1.249975E14,199998.0;

-- Enough rows for dictionaries, long lists of values, and keys that seldom repeat.
CREATE TEMP VIEW wide AS SELECT id, id * 7919 % 1009 AS k, id * 104729 % 65521 - 30000 AS v, nullif(id % 7, 3) AS n, concat('name', CAST(nullif(id % 41, 40) AS STRING)) AS s FROM range(0, 200000, 1, 2)
CACHE TABLE wide
SELECT count(*), count(s), sum(c), max(s) FROM (SELECT s, n, count(*) AS c FROM wide WHERE s <> 'name7' AND s LIKE '%1%' OR s IS NULL GROUP BY s, n) t
=> 98,91,68293,name31;
SELECT count(*), count(s < 'name2'), sum(if(s IN ('name3', 'name33'), id, 0)) FROM wide
=> 200000,195122,975565854;
SELECT median(v), percentile_disc(0.9) WITHIN GROUP (ORDER BY -v), median(n), count(n), count(*), min(n) FROM wide
=> 2761.5,23447.0,2.0,171429,200000,0;
SELECT sum(m), sum(p), sum(c) FROM (SELECT median(v) AS m, percentile_cont(0.25) WITHIN GROUP (ORDER BY v DESC) AS p, count(n) AS c FROM wide GROUP BY if(id % 2 = 0, 0, k)) t
=> 2788150.5,1.914877975E7,171429;
SELECT sum(m), count(m), sum(a), sum(b), sum(lo), sum(hi), count(hi) FROM (SELECT median(n) AS m, count(n) AS a, count(*) AS b, min(n) AS lo, max(n - 9) AS hi FROM wide GROUP BY id) t
=> 514281.0,171429,171429,200000,514281,-1028580,171429;
SELECT count(*), sum(v), sum(r) FROM (SELECT v, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS r FROM wide) t WHERE r <= 2
=> 2018,71002024,3027;
SELECT count(*), sum(v), sum(r) FROM (SELECT v, rank() OVER (PARTITION BY k, s ORDER BY n NULLS FIRST, v) AS r FROM wide) t WHERE r < 3
=> 82738,228603677,124107;
SELECT count(*), sum(v), sum(r) FROM (SELECT v, dense_rank() OVER (PARTITION BY k ORDER BY n DESC NULLS LAST) AS r FROM wide) t WHERE r = 2
=> 28571,78859139,57142;
SELECT count(*), sum(v), sum(r) FROM (SELECT v, rank() OVER (ORDER BY s DESC NULLS LAST, k) AS r FROM wide) t WHERE r <= 20
=> 20,156457,170;
SELECT count(*), sum(v), sum(r) FROM (SELECT v, row_number() OVER (PARTITION BY id ORDER BY v) AS r FROM wide) t WHERE r = 1
=> 200000,552167256,200000;
SELECT sum(v), sum(c) FROM (SELECT v, row_number() OVER w AS r, lead(v, 5) OVER w AS c FROM wide WINDOW w AS (PARTITION BY k ORDER BY v)) t WHERE r = 1
=> -30097850,-28432530;

-- A filter that keeps long runs of rows, and whole numbers that a DOUBLE must round.
SELECT count(*), sum(id), count(n), count(DISTINCT s) FROM (SELECT * FROM wide WHERE id % 100 <> 0 LIMIT 1000000)
=> 198000,19800000000,169714,40;
SELECT count_if(double(col1) = double(string(col1))) FROM VALUES (0), (-1), (4294967296), (-2147483649), (9007199254740993), (-9007199254740995), (9223372036854775807), (-9223372036854775808)
=> 8;
