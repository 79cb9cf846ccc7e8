-- What the queries are about. The releases are values of `stint export --label release=...`.
CREATE OR REPLACE TEMPORARY VIEW settings AS
SELECT 'cpu-clock%' AS event_pattern, '1' AS old_release, '2' AS new_release;
