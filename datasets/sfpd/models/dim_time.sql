SELECT
    t.time_id,
    t.local_date AS date,
    {{ year('t.local_date') }} AS year,
    {{ month('t.local_date') }} AS month,
    {{ day('t.local_date') }} AS day,
    {{ weekday('t.local_date') }} AS weekday,
    CASE {{ weekday('t.local_date') }}
        WHEN 1 THEN 'Monday' WHEN 2 THEN 'Tuesday' WHEN 3 THEN 'Wednesday' WHEN 4 THEN 'Thursday'
        WHEN 5 THEN 'Friday' WHEN 6 THEN 'Saturday' ELSE 'Sunday'
    END AS weekday_name,
    t.time_id % 100 AS hour
FROM (
    SELECT c.incident_time_id AS time_id, c.incident_date AS local_date FROM {{ changed('crimes') }} AS c
    UNION
    SELECT c.report_time_id, c.report_date FROM {{ changed('crimes') }} AS c
) AS t
