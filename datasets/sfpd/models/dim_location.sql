SELECT
    c.place_key,
    coalesce(c.intersection, 'unknown') AS intersection,
    c.cnn,
    coalesce(c.analysis_neighborhood, 'unknown') AS neighborhood,
    c.supervisor_district,
    c.latitude,
    c.longitude
FROM {{ changed('crimes') }} AS c
UNION
SELECT 'unknown', 'unknown', NULL, 'unknown', NULL, NULL, NULL
