SELECT
    c.incident_id,
    c.incident_number,
    c.cad_number,
    c.report_type_code,
    c.report_type_description,
    c.filed_online,
    c.incident_datetime,
    c.incident_date,
    c.report_datetime,
    c.incident_time_id,
    c.report_time_id,
    (SELECT l.location_id FROM {{ ref('dim_location') }} AS l WHERE l.place_key = c.place_key) AS location_id,
    (
        SELECT d.district_id FROM {{ ref('dim_district') }} AS d
        WHERE d.district = coalesce(c.police_district, 'unknown')
    ) AS district_id,
    (
        SELECT r.resolution_id FROM {{ ref('dim_resolution') }} AS r
        WHERE r.resolution = coalesce(c.resolution, 'unknown')
    ) AS resolution_id
FROM (
    -- A report's rows agree at the source, but not here if one of them is in quarantine or came from an older
    -- download. The last to change speaks for the report.
    SELECT s.*, row_number() OVER (PARTITION BY s.incident_id ORDER BY s._version DESC, s.row_id) AS nth
    FROM {{ ref('crimes') }} AS s
) AS c
WHERE c.nth = 1
