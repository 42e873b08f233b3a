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
