-- All hosts as folded stacks, for `stint flame --folded FILE`.
SELECT folded || ' ' || CAST(sum(period) AS STRING) AS line
FROM stacks JOIN settings ON event LIKE event_pattern
GROUP BY folded
ORDER BY line;
