SELECT coalesce(c.resolution, 'unknown') AS resolution FROM {{ changed('crimes') }} AS c
UNION
SELECT 'unknown'
