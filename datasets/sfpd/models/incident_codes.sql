SELECT
    c.incident_code,
    c.incident_description AS description,
    coalesce(c.incident_category, 'unknown') AS category,
    coalesce(c.incident_subcategory, 'unknown') AS subcategory,
    count(*) AS incidents
FROM {{ ref('crimes') }} AS c
GROUP BY 1, 2, 3, 4
