SELECT
    coalesce(c.incident_category, 'unknown') AS category,
    coalesce(c.incident_subcategory, 'unknown') AS subcategory
FROM {{ changed('crimes') }} AS c
UNION
SELECT 'unknown', 'unknown'
