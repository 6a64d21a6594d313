SELECT
    v.version AS load_id,
    v.promoted_at AS loaded_at,
    v.promoted_by AS loaded_by,
    v.kind,
    v.run,
    coalesce(r.inserted, 0) AS regions_inserted,
    coalesce(r.updated, 0) AS regions_updated,
    coalesce(i.inserted, 0) AS stations_inserted,
    coalesce(i.updated, 0) AS stations_updated,
    coalesce(s.inserted, 0) AS status_inserted
FROM {{ ref('_versions') }} AS v
LEFT JOIN {{ ref('_changes') }} AS r ON r.version = v.version AND r.table_name = 'system_regions'
LEFT JOIN {{ ref('_changes') }} AS i ON i.version = v.version AND i.table_name = 'station_information'
LEFT JOIN {{ ref('_changes') }} AS s ON s.version = v.version AND s.table_name = 'station_status'
