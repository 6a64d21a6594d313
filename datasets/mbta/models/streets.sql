SELECT on_street AS street FROM {{ ref('source_stops') }} AS s WHERE on_street IS NOT NULL
UNION
SELECT at_street FROM {{ ref('source_stops') }} AS s WHERE at_street IS NOT NULL
