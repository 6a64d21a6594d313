SELECT DISTINCT upper(color) AS color
FROM (
    SELECT color FROM {{ ref('source_lines') }} AS l
    UNION SELECT text_color FROM {{ ref('source_lines') }} AS l
    UNION SELECT color FROM {{ ref('source_routes') }} AS r
    UNION SELECT text_color FROM {{ ref('source_routes') }} AS r
) AS used
WHERE color IS NOT NULL
