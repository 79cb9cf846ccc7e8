-- The views that the queries read, for Spark. Change the path to where your exports are, such as s3a://bucket/day.
CREATE OR REPLACE TEMPORARY VIEW exports (
    host STRING, labels MAP<STRING, STRING>, time BIGINT, seconds BIGINT, event STRING,
    unit STRING, thread STRING, samples BIGINT, period BIGINT, stack_id STRING,
    `function` STRING, stack ARRAY<STRING>, files ARRAY<STRING>, build_ids ARRAY<STRING>
) USING json OPTIONS (path 'exports', pathGlobFilter '*.jsonl*', mode 'FAILFAST');

-- The exports' rows, with names that are safe to print, and the stack as a folded line begins.
CREATE OR REPLACE TEMPORARY VIEW stacks AS
SELECT host, labels, time, seconds, event, unit, stack_id, samples, period, stack, files, build_ids,
       labels['release'] AS release, regexp_replace(thread, '\\p{Cc}', '?') AS thread,
       regexp_replace(`function`, '\\p{Cc}', '?') AS name,
       regexp_replace(array_join(transform(concat(array(thread), stack), frame -> replace(frame, chr(59), ':')),
                                 chr(59)), '\\p{Cc}', '?') AS folded
FROM exports;

-- A row for each distinct function of each stack.
CREATE OR REPLACE TEMPORARY VIEW frames AS
SELECT host, release, time, event, frame AS name, period, CASE WHEN frame = name THEN period ELSE 0 END AS self
FROM (SELECT host, release, time, event, name, period,
             explode(array_distinct(transform(stack, frame -> regexp_replace(frame, '\\p{Cc}', '?')))) AS frame
      FROM stacks);
