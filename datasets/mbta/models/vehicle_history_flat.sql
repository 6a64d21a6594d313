{# Every join is an outer join on a key, so no position is lost or repeated. #}
SELECT
    h.vehicle_id,
    h.updated_at,
    h.label,
    h.latitude,
    h.longitude,
    h.bearing,
    h.speed,
    h.current_status,
    h.current_stop_sequence,
    h.occupancy_status,
    h.revenue,
    h.trip_id,
    h.route_id,
    r.short_name AS route_short_name,
    r.long_name AS route_long_name,
    r.description AS route_description,
    r.route_type,
    r.fare_class,
    rc.color AS route_color,
    rt.color AS route_text_color,
    r.line_id,
    l.long_name AS line_name,
    lc.color AS line_color,
    h.direction_id,
    n.direction_name,
    d.destination,
    h.stop_id,
    s.name AS stop_name,
    s.platform_name,
    s.parent_station_id,
    s.latitude AS stop_latitude,
    s.longitude AS stop_longitude,
    m.municipality,
    o.street AS on_street,
    a.street AS at_street
FROM {{ ref('vehicles_data_history') }} AS h
LEFT JOIN {{ ref('routes') }} AS r ON r.route_id = h.route_id
LEFT JOIN {{ ref('colors') }} AS rc ON rc.color_id = r.color_id
LEFT JOIN {{ ref('colors') }} AS rt ON rt.color_id = r.text_color_id
LEFT JOIN {{ ref('lines') }} AS l ON l.line_id = r.line_id
LEFT JOIN {{ ref('colors') }} AS lc ON lc.color_id = l.color_id
LEFT JOIN {{ ref('direction_names_routes') }} AS nr ON nr.route_id = h.route_id AND nr.direction_id = h.direction_id
LEFT JOIN {{ ref('direction_names') }} AS n ON n.direction_name_id = nr.direction_name_id
LEFT JOIN {{ ref('destinations_routes') }} AS dr ON dr.route_id = h.route_id AND dr.direction_id = h.direction_id
LEFT JOIN {{ ref('destinations') }} AS d ON d.destination_id = dr.destination_id
LEFT JOIN {{ ref('stops') }} AS s ON s.stop_id = h.stop_id
LEFT JOIN {{ ref('municipalities') }} AS m ON m.municipality_id = s.municipality_id
LEFT JOIN {{ ref('streets') }} AS o ON o.street_id = s.on_street_id
LEFT JOIN {{ ref('streets') }} AS a ON a.street_id = s.at_street_id
