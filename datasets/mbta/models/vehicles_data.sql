{# Only this run's positions are read. latest_by picks among them, and keeps a published one that is newer. #}
SELECT
    h.vehicle_id,
    h.updated_at,
    h.label,
    h.route_id,
    h.trip_id,
    h.stop_id,
    h.direction_id,
    s.status_id,
    h.current_stop_sequence,
    h.latitude,
    h.longitude,
    h.bearing,
    h.speed,
    h.occupancy_status,
    h.revenue,
    h.carriages
FROM {{ changed('vehicles_data_history') }} AS h
LEFT JOIN {{ ref('statuses') }} AS s ON s.status = h.current_status
{# A position dated years ahead would stay the vehicle's latest for good. #}
WHERE {{ seconds_between(now(), 'h.updated_at') }} <= 86400
