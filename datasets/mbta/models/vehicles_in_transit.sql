SELECT
    v.vehicle_id,
    v.label,
    v.updated_at,
    t.status,
    v.route_id,
    v.direction_id,
    d.destination,
    v.stop_id AS next_stop_id,
    s.name AS next_stop_name,
    v.latitude,
    v.longitude,
    v.bearing,
    v.speed
FROM {{ ref('vehicles_data') }} AS v
JOIN {{ ref('statuses') }} AS t ON t.status_id = v.status_id
LEFT JOIN {{ ref('destinations_routes') }} AS dr ON dr.route_id = v.route_id AND dr.direction_id = v.direction_id
LEFT JOIN {{ ref('destinations') }} AS d ON d.destination_id = dr.destination_id
LEFT JOIN {{ ref('stops') }} AS s ON s.stop_id = v.stop_id
{# By the same clock as stale_vehicles, so that no vehicle is in both. #}
WHERE t.status IN ('IN_TRANSIT_TO', 'INCOMING_AT') AND {{ seconds_between('v.updated_at', now()) }} <= 600
