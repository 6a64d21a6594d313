SELECT
    b.incident_id,
    b.category_id,
    b.incident_time_id,
    b.incident_date,
    b.category_id = min(b.category_id) OVER (PARTITION BY b.incident_id, b.category) AS counts_for_category
FROM (
    SELECT DISTINCT
        c.incident_id,
        coalesce(c.incident_category, 'unknown') AS category,
        (
            SELECT k.category_id FROM {{ ref('dim_category') }} AS k
            WHERE k.category = coalesce(c.incident_category, 'unknown')
                AND k.subcategory = coalesce(c.incident_subcategory, 'unknown')
        ) AS category_id,
        -- From the same row as in fact_incident.
        first_value(c.incident_time_id) OVER report AS incident_time_id,
        first_value(c.incident_date) OVER report AS incident_date
    FROM {{ ref('crimes') }} AS c
    WINDOW report AS (PARTITION BY c.incident_id ORDER BY c._version DESC, c.row_id)
) AS b
