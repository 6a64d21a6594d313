SELECT
    s.stop_id,
    s.parent_station_id,
    s.zone_id,
    s.name,
    s.description,
    s.location_type,
    s.vehicle_type,
    s.platform_code,
    s.platform_name,
    s.wheelchair_boarding,
    s.latitude,
    s.longitude,
    s.address,
    m.municipality_id,
    o.street_id AS on_street_id,
    a.street_id AS at_street_id
FROM {{ ref('source_stops') }} AS s
LEFT JOIN {{ ref('municipalities') }} AS m ON m.municipality = s.municipality
LEFT JOIN {{ ref('streets') }} AS o ON o.street = s.on_street
LEFT JOIN {{ ref('streets') }} AS a ON a.street = s.at_street
