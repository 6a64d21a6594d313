SELECT r.city, r.date, r.provider, r.reason
FROM {{ ref('refused_days') }} AS r
WHERE NOT EXISTS (SELECT 1 FROM {{ ref('raw_historic') }} AS h WHERE h.city = r.city AND h.date = r.date)
