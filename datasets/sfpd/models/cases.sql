-- Windows rather than GROUP BY, through which SQLite would not pass a filter for one case down to the index.
SELECT
    c.incident_number,
    c.reports,
    c.supplements,
    c.first_reported_at,
    c.report_datetime AS last_reported_at,
    c.resolution,
    CASE WHEN c.is_closed THEN c.changed_at END AS resolved_at,
    CASE WHEN c.is_closed
        THEN {{ round(seconds_between('c.first_reported_at', 'c.changed_at') ~ ' / 86400.0', 2) }}
    END AS days_to_resolution
FROM (
    SELECT
        s.*,
        s.resolution NOT IN ('Open or Active', 'unknown') AS is_closed,
        count(*) OVER whole AS reports,
        CASE WHEN count(s.report_type_code) OVER whole = count(*) OVER whole
            THEN count(*) FILTER (WHERE s.report_type_code IN ('IS', 'VS')) OVER whole
        END AS supplements,
        min(s.report_datetime) OVER whole AS first_reported_at,
        max(s.report_datetime) FILTER (WHERE s.resolution <> s.previous) OVER whole AS changed_at
    FROM (
        SELECT
            f.incident_number,
            f.report_type_code,
            f.report_datetime,
            r.resolution,
            lag(r.resolution, 1, '') OVER in_order AS previous,
            lead(f.incident_id) OVER in_order IS NULL AS is_latest
        FROM {{ ref('fact_incident') }} AS f
        JOIN {{ ref('dim_resolution') }} AS r ON r.resolution_id = f.resolution_id
        WINDOW in_order AS (PARTITION BY f.incident_number ORDER BY f.report_datetime, f.incident_id)
    ) AS s
    WINDOW whole AS (PARTITION BY s.incident_number)
) AS c
WHERE c.is_latest
