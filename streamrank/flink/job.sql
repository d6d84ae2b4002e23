-- Folds votes into totals per item, for `streamrank serve`. Written by `streamrank flink`.
-- For Flink 2.2 with its Kafka SQL connector, and `execution.checkpointing.dir` set.

SET 'pipeline.name' = $name;
SET 'pipeline.max-parallelism' = '720';
SET 'pipeline.object-reuse' = 'true';
SET 'state.backend.type' = 'rocksdb';
SET 'table.exec.state.ttl' = '0';
SET 'table.local-time-zone' = 'UTC';
-- Decode each record once, though two queries read the view `events`.
SET 'table.optimizer.reuse-optimize-block-with-digest-enabled' = 'true';
-- Totals are published at each checkpoint. An aligned one never splits a changed vote in two.
SET 'execution.checkpointing.interval' = '10 s';
SET 'execution.checkpointing.mode' = 'EXACTLY_ONCE';
SET 'execution.checkpointing.unaligned.enabled' = 'false';
SET 'execution.checkpointing.incremental' = 'true';
SET 'execution.checkpointing.externalized-checkpoint-retention' = 'RETAIN_ON_CANCELLATION';
-- Votes are summed before they are sent to their item, so a popular one is no bottleneck.
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '1 s';
SET 'table.exec.mini-batch.size' = '10000';

-- Raw, since the JSON format drops tombstones and reads 7.0 and "7.0" alike.
CREATE TEMPORARY TABLE records (
  key_bytes BYTES,
  value_bytes BYTES,
  record_time TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  `topic` STRING METADATA VIRTUAL,
  `partition` INT METADATA VIRTUAL,
  `offset` BIGINT METADATA VIRTUAL
) WITH (
  'connector' = 'kafka',
  $source,
  'properties.isolation.level' = 'read_committed',
  'properties.allow.auto.create.topics' = 'false',
  'scan.startup.mode' = 'earliest-offset',
  'key.format' = 'raw',
  'key.fields' = 'key_bytes',
  'value.format' = 'raw',
  'value.fields-include' = 'EXCEPT_KEY'
);

-- Exactly once: after a restore, partitions interleave differently, so an item that was written
-- since the checkpoint may never be written again. The buffer keeps each item's last totals.
CREATE TEMPORARY TABLE totals (
  item STRING,
  `count` BIGINT,
  `sum` DECIMAL(38, 4),
  squares DECIMAL(38, 8),
  positive BIGINT,
  PRIMARY KEY (item) NOT ENFORCED
) WITH (
  'connector' = 'upsert-kafka',
  $sink,
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = $name,
  'properties.transaction.timeout.ms' = '900000',
  'sink.buffer-flush.max-rows' = '100000',
  'sink.buffer-flush.interval' = '1 h',
  'key.format' = 'json',
  'value.format' = 'json',
  'value.json.encode.decimal-as-plain-number' = 'true'
);

-- Each UNNEST of one row names some values. Flink would work out a plain column at every use.
CREATE TEMPORARY VIEW events AS
SELECT
  item,
  CASE WHEN vote_id <> '' THEN '#' || vote_id
       WHEN voter <> '' THEN CAST(CHAR_LENGTH(voter) AS STRING) || ':' || voter || item
  END AS vote_key,
  -- In steps of 0.0001, and NULL in a retraction. Adding 1.5 * 2^52 rounds half to even.
  CASE WHEN NOT retracts
       THEN CAST(rating * 1E4 + 6755399441055744E0 - 6755399441055744E0 AS INT)
  END AS steps,
  -- One sort key: with several, Flink 2.2.1 counts a changed vote twice.
  CASE WHEN nanos < 0 THEN '0' ELSE '1' END || LPAD(HEX(CAST(nanos AS BIGINT)), 16, '0')
    || $topic_place
    || LPAD(HEX(`partition`), 5, '0') || LPAD(HEX(`offset`), 16, '0') AS place
FROM records

CROSS JOIN UNNEST(ARRAY[ROW(
  value_bytes IS NULL, DECODE(key_bytes, 'UTF-8'), DECODE(value_bytes, 'UTF-8')
)]) AS decoded (tombstone, record_key, record_value)

-- Flink's parser ignores what follows a value, but no such tail fits both an object and an array.
CROSS JOIN UNNEST(ARRAY[ROW(
  CASE WHEN tombstone
       THEN CASE WHEN REGEXP(record_key, '^[{"]') AND record_key IS JSON
                 THEN '[' || record_key || ']' ELSE JSON_ARRAY(NULLIF(record_key, '')) END
       WHEN ('{"":' || record_value || '}') IS JSON
        -- Neither bytes outside UTF-8 nor half a surrogate pair are text.
        AND DECODE(value_bytes, 'ISO-8859-1') = DECODE(ENCODE(record_value, 'UTF-8'), 'ISO-8859-1')
        AND (POSITION('\u' IN record_value) = 0 OR NOT REGEXP(
          REGEXP_REPLACE(record_value, '\\[^u]|(?i)\\ud[89ab]..\\ud[c-f]', ''), '(?i)\\ud[89a-f]'))
       THEN '[' || record_value || ']'
  END,
  LEAST(EXTRACT(EPOCH FROM record_time), 4133980799) * 1000000000
    + MOD(EXTRACT(MILLISECOND FROM record_time), 1000) * 1000000
)]) AS parsed (doc, logged)

-- Each field as JSON in brackets, which shows its type.
CROSS JOIN UNNEST(ARRAY[ROW(
  $tokens
)]) AS tokens ($token_names)

-- Each as text: empty if it is absent, and NULL if it is bad.
CROSS JOIN UNNEST(ARRAY[ROW(
  $texts
)]) AS texts ($text_names)

CROSS JOIN UNNEST(ARRAY[ROW(
  $op_word,
  $rating_word,
  $time_word
)]) AS words (op, stars, moment)

CROSS JOIN UNNEST(ARRAY[ROW(
  tombstone OR op IN ($retract_words),
  CASE ${binary_words}WHEN REGEXP(stars, '^[+-]?[1-9]\d{0,2},\d{3}\z') THEN NULL
       WHEN CHAR_LENGTH(stars) < 100 AND REGEXP(stars, '^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?\z')
       THEN TRY_CAST(REPLACE(stars, ',', '.') AS DOUBLE)
  END,
  CASE WHEN REGEXP(moment, '^[+-]?\d{1,30}([.,]\d+)?(e[+-]\d\d?)?\z')
       THEN TRY_CAST(REPLACE(moment, ',', '.') AS DOUBLE)
  END
)]) AS numbers (retracts, written_rating, since_1970)

CROSS JOIN UNNEST(ARRAY[ROW(
  $rating,
  CASE WHEN ABS(since_1970) < 3E11 THEN 1000000000 WHEN ABS(since_1970) < 3E14 THEN 1000000
       WHEN ABS(since_1970) < 3E17 THEN 1000 WHEN ABS(since_1970) < 9.2E18 THEN 1
  END
)]) AS scaled (rating, unit)

CROSS JOIN UNNEST(ARRAY[CAST(
  CASE WHEN moment IN ('', 'nat') THEN logged
       WHEN unit IS NOT NULL AND REGEXP(moment, '^[+-]?\d+\z')
       THEN CAST(TRY_CAST(moment AS BIGINT) AS DECIMAL(19)) * unit
       WHEN unit IS NOT NULL
       THEN CAST(ROUND(since_1970 * (unit / 1E3), 0) AS DECIMAL(19)) * 1000
       WHEN REGEXP(moment, '^\d{4}-\d\d-\d\d([t ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d+)?)?'
                        || ' ?(z|utc|gmt|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)?)?\z')
       THEN CAST(
           CAST(TIMESTAMPDIFF(DAY, DATE '1970-01-01', TRY_CAST(LEFT(moment, 10) AS DATE)) AS BIGINT)
             * 86400
           + COALESCE(TRY_CAST(REGEXP_EXTRACT(moment, '^.{11}(\d\d)', 1) AS INT), 0) * 3600
           + COALESCE(TRY_CAST(REGEXP_EXTRACT(moment, '^.{14}(\d\d)', 1) AS INT), 0) * 60
           + COALESCE(TRY_CAST(REGEXP_EXTRACT(moment, '^.{16}:(\d\d)', 1) AS INT), 0)
           - CASE WHEN REGEXP(moment, ':.*-') THEN -1 ELSE 1 END * (
             COALESCE(TRY_CAST(REGEXP_EXTRACT(moment, ':.*[+-](\d\d)', 1) AS INT), 0) * 3600
             + COALESCE(TRY_CAST(REGEXP_EXTRACT(moment, ':.*[+-]\d\d:?(\d\d)', 1) AS INT), 0) * 60)
           AS DECIMAL(19)) * 1000000000
         + TRY_CAST(RPAD(COALESCE(REGEXP_EXTRACT(moment, '[.,](\d+)', 1), ''), 9, '0') AS INT)
  END AS DECIMAL(38)
)]) AS timed (nanos)

WHERE $sound_ids
  AND (tombstone OR op IN ($op_words)$conditions)
  AND CASE WHEN tombstone THEN $tombstone_names_a_vote
           WHEN retracts THEN vote_id <> '' OR voter <> '' AND item <> ''
           ELSE item <> '' AND $on_scale
      END
  -- From 1678 to 2100, and at most a day after the record's own time.
  AND nanos BETWEEN -9200000000000000000 AND 4133980799999999999
  AND (nanos <= logged + 86400000000000 OR logged < 0);

-- A retraction stays in the state, to cancel an older vote that comes late.
CREATE TEMPORARY VIEW votes AS
SELECT item, steps FROM (
  SELECT item, steps, ROW_NUMBER() OVER (PARTITION BY vote_key ORDER BY place DESC) AS newest
  FROM events WHERE vote_key IS NOT NULL
) WHERE newest = 1 AND steps IS NOT NULL
UNION ALL
SELECT item, steps FROM events WHERE vote_key IS NULL;

INSERT INTO totals
SELECT item, COUNT(*), SUM(rating), SUM(rating * rating), COUNT(*) FILTER (WHERE steps > $above)
FROM (SELECT item, steps, CAST(steps AS DECIMAL(9)) * 0.0001 AS rating FROM votes)
GROUP BY item;
