-- The answers are Spark 4.1's, in the time zone UTC.

-- Money is exact, in narrow and wide columns, through a cache, a shuffle and a sort.
CREATE TEMP VIEW prices AS SELECT id, id % 3 AS k, CAST(nullif(id, 7) * 0.01 - 20 AS DECIMAL(9, 2)) AS narrow, CAST((nullif(id, 8) - 2000) * 1234567890123456789.012 AS DECIMAL(30, 3)) AS wide FROM range(0, 9000, 1, 3)
CACHE TABLE prices OPTIONS ('storageLevel' 'MEMORY_ONLY_SER')
SELECT sum(narrow), avg(narrow), min(narrow), max(narrow), sum(wide), avg(wide), min(wide), max(wide) FROM prices
=> 224974.93,24.999992,-20.00,69.99,27774681231509348123143157.904,3086418627793015682091.6943998,-2469135780246913578024.000,8640740662974074066294.988;
SELECT k, sum(narrow * (1 - narrow)), sum(wide - narrow), sum(narrow * narrow * narrow), max(wide * narrow), min(wide / 7), count(wide) FROM prices GROUP BY k ORDER BY k
=> 0,-3822795.4500,9253703620420370361964491.000,198574533.750000,604419858757752085875605.97108,-352733682892416225432.000000,3000;1,-3823847.7151,9259867817895756781711977.986,198699405.046657,604592636533974863653228.20048,-352557316050970017319.284000,3000;2,-3825734.8500,9263570286998237028622194.984,198808488.747000,604765439001555443899986.21012,-352380949209523809206.568000,2999;
SELECT min(s), max(s) FROM (SELECT sum(wide) AS s FROM prices GROUP BY id % 500)
=> 49999999549999999954986.000,61088888339088888833891.784;
SELECT id FROM prices WHERE id % 1999 < 2 OR id = 8 ORDER BY wide DESC NULLS FIRST
=> 8;7997;7996;5998;5997;3999;3998;2000;1999;1;0;
SELECT count(DISTINCT wide), count(DISTINCT round(narrow)), count_if(wide > narrow), count_if(narrow BETWEEN 1 AND 1.055) FROM prices
=> 8999,91,6999,6;
SELECT count(*) FROM prices a JOIN prices b ON a.narrow = b.id
=> 70;
SELECT count(*) FROM prices a JOIN prices b ON a.wide = -b.wide
=> 3999;
SELECT x, typeof(x) FROM (SELECT 1.5 AS x UNION SELECT 1.50 UNION SELECT 123.456) ORDER BY x
=> 1.500,decimal(6,3);123.456,decimal(6,3);
SELECT sum(wide) OVER (ORDER BY id ROWS 1 PRECEDING), avg(narrow) OVER (ORDER BY narrow RANGE 0.01 PRECEDING) FROM prices WHERE id BETWEEN 6 AND 9 ORDER BY id
=> -2461728372906172837289.928,-19.940000;-4922222177922222217790.844,NULL;-2460493805016049380500.916,-19.920000;-2458024669235802466922.892,-19.915000;
SELECT sum(col1) FROM VALUES (99999999999999999999999999999999999999), (1)
=> error: a sum overflows DECIMAL(38,0)

-- Times with different offsets compare, sort and group as the instants that they are.
CREATE TEMP VIEW events AS SELECT col1 AS text, CAST(col1 AS TIMESTAMP) AS at FROM VALUES ('2024-03-29 10:00:00'), ('2024-03-29T11:30:00+02:00'), ('2024-03-28 23:00:00-11:00'), ('1969-12-31 23:59:59.5'), (NULL), ('2024-03-29')
SELECT at, count(*) FROM events GROUP BY at ORDER BY at DESC
=> 2024-03-29 10:00:00,2;2024-03-29 09:30:00,1;2024-03-29 00:00:00,1;1969-12-31 23:59:59.5,1;NULL,1;
SELECT count(*) FROM events WHERE at > DATE '2024-03-29'
=> 3;
SELECT count(*) FROM events WHERE at IN (DATE '2024-03-29', '2024-03-29 09:30:00')
=> 2;
SELECT date_trunc('day', at + INTERVAL 14 HOURS), min(at), max(text) FROM events GROUP BY 1 ORDER BY 1
=> NULL,NULL,NULL;1970-01-01 00:00:00,1969-12-31 23:59:59.5,1969-12-31 23:59:59.5;2024-03-29 00:00:00,2024-03-29 00:00:00,2024-03-29T11:30:00+02:00;2024-03-30 00:00:00,2024-03-29 10:00:00,2024-03-29 10:00:00;
SELECT count(*) FROM events JOIN VALUES (DATE '2024-03-29') ON at = col1
=> 1;
SELECT count(*) OVER (ORDER BY at RANGE INTERVAL 30 MINUTES PRECEDING) FROM events ORDER BY at
=> 1;1;1;1;3;3;

-- A pattern may differ from row to row, and is not looked at where its row is NULL.
SELECT date_format(TIMESTAMP '2024-03-29 10:00:00', col1), regexp_replace('d/MM', col1, '_') FROM VALUES ('d'), ('d'), ('MM'), (NULL), ('d')
=> 29,_/MM;29,_/MM;03,d/_;NULL,NULL;29,_/MM;

-- A bad cast names the column, also after the planner has moved it.
SELECT count(*) FROM events JOIN range(3) ON text > '' WHERE CAST(text AS BIGINT) > 0
=> error: CAST('2024-03-29 10:00:00' AS BIGINT) for the column text: not a whole number
SELECT at - at FROM events
=> error: - does not take (TIMESTAMP, TIMESTAMP)

-- A bad pattern is an error even for try_to_date, but only in a row that uses it.
SELECT if(col1 = 'e', NULL, try_to_date('7', col1)) FROM VALUES ('d'), ('e'), ('MM')
=> 1970-01-07;NULL;NULL;
SELECT try_to_date('7', col1) FROM VALUES ('d'), ('e')
=> error: e is not supported in a date or time pattern

-- A regular expression may backtrack a long way, but not without bound.
SELECT repeat('ab', 20000) RLIKE '^(a|b)*$'
=> true;
SELECT repeat('ab', 400000) RLIKE '^(a|b)*$'
=> error: the regular expression failed
SELECT repeat('a', 50) || 'cb' RLIKE '^(a+)+b'
=> error: the regular expression failed: match limit exceeded

-- Rounding to a number of digits that varies gives a DOUBLE.
SELECT round(1.256, id), round(1.256, NULL) FROM range(1, 3)
=> 1.3,NULL;1.26,NULL;
CREATE TEMP VIEW typed (amount BIGINT) AS SELECT text FROM events
SELECT sum(amount) FROM typed
=> error: for the column amount
