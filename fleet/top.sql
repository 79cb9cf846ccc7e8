-- The functions that cost most: by themselves, with what they call, and on how many hosts.
WITH functions AS (
    SELECT name, sum(self) AS self, sum(period) AS total, count(DISTINCT host) AS hosts
    FROM frames JOIN settings ON event LIKE event_pattern
    GROUP BY name
)
SELECT round(100e0 * self / (SELECT sum(self) FROM functions), 2) AS percent, self, total, hosts, name
FROM functions
ORDER BY self DESC, total DESC, name
LIMIT 100;
