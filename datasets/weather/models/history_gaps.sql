SELECT g.city, g.date, min(g.provider) AS provider, min(g.reason) AS reason
FROM (
    SELECT r.city, r.date, r.provider, r.reason FROM {{ ref('refused_days') }} AS r
    UNION ALL
    SELECT q.city, q.date, q.provider, 'set aside: ' || q._reasons FROM {{ quarantined('raw_historic') }} AS q
) AS g
WHERE NOT EXISTS (SELECT 1 FROM {{ ref('raw_historic') }} AS h WHERE h.city = g.city AND h.date = g.date)
GROUP BY g.city, g.date
