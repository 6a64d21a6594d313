{% set silence = seconds_between('v.updated_at', now()) %}
SELECT
    v.vehicle_id,
    v.label,
    v.updated_at,
    {{ silence }} / 60 AS minutes_silent,
    v.route_id,
    v.stop_id,
    s.name AS stop_name,
    v.latitude,
    v.longitude
FROM {{ ref('vehicles_data') }} AS v
LEFT JOIN {{ ref('stops') }} AS s ON s.stop_id = v.stop_id
WHERE {{ silence }} > 600
