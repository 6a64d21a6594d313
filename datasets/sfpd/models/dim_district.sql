SELECT coalesce(c.police_district, 'unknown') AS district FROM {{ changed('crimes') }} AS c
UNION
SELECT 'unknown'
