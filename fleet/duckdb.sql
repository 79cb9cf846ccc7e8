-- The views that the queries read, for DuckDB. Change the path to where your exports are.
CREATE OR REPLACE TEMPORARY MACRO plain(text) AS regexp_replace(text, '[\x00-\x1f\x7f-\x9f]', '?', 'g');

-- The exports' rows, with names that are safe to print, and the stack as a folded line begins.
CREATE OR REPLACE TEMPORARY VIEW stacks AS
SELECT host, labels, time, seconds, event, unit, stack_id, samples, period, stack, files, build_ids,
       labels['release'] AS release, plain(thread) AS thread, plain("function") AS name,
       array_to_string([replace(plain(frame), ';', ':') FOR frame IN [thread] || stack], ';') AS folded
FROM read_json('exports/*.jsonl*', format = 'newline_delimited', columns = {
    host: 'VARCHAR', labels: 'MAP(VARCHAR, VARCHAR)', time: 'BIGINT', seconds: 'BIGINT', event: 'VARCHAR',
    unit: 'VARCHAR', thread: 'VARCHAR', samples: 'BIGINT', period: 'BIGINT', stack_id: 'VARCHAR',
    "function": 'VARCHAR', stack: 'VARCHAR[]', files: 'VARCHAR[]', build_ids: 'VARCHAR[]'
});

-- A row for each distinct function of each stack.
CREATE OR REPLACE TEMPORARY VIEW frames AS
SELECT host, release, time, event, frame AS name, period, CASE WHEN frame = name THEN period ELSE 0 END AS self
FROM (SELECT host, release, time, event, name, period,
             unnest(list_distinct([plain(frame) FOR frame IN stack])) AS frame
      FROM stacks);
