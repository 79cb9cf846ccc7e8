-- One release against another. They may have run on different numbers of hosts, so this compares shares.
WITH functions AS (
    SELECT name,
           sum(CASE WHEN release = old_release THEN self ELSE 0 END) AS old_self,
           sum(CASE WHEN release = new_release THEN self ELSE 0 END) AS new_self,
           sum(CASE WHEN release = old_release THEN period ELSE 0 END) AS old_total,
           sum(CASE WHEN release = new_release THEN period ELSE 0 END) AS new_total
    FROM frames JOIN settings ON event LIKE event_pattern AND release IN (old_release, new_release)
    GROUP BY name
), shares AS (
    SELECT name, old_self, new_self,
           100e0 * old_total / (SELECT nullif(sum(old_self), 0) FROM functions) AS old_share,
           100e0 * new_total / (SELECT nullif(sum(new_self), 0) FROM functions) AS new_share
    FROM functions
)
SELECT round(new_share - old_share, 2) AS change, round(old_share, 2) AS old_percent,
       round(new_share, 2) AS new_percent, old_self, new_self, name
FROM shares
ORDER BY abs(new_share - old_share) DESC, name
LIMIT 100;
