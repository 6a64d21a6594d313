SELECT r.route_id, d.direction_id, n.destination_id
FROM {{ ref('source_routes') }} AS r
CROSS JOIN {{ ref('directions') }} AS d
LEFT JOIN {{ ref('destinations') }} AS n ON n.destination = CASE d.direction_id
    WHEN 0 THEN {{ json_value('r.destinations', 0, 'text') }}
    WHEN 1 THEN {{ json_value('r.destinations', 1, 'text') }}
END
