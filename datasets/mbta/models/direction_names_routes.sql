SELECT r.route_id, d.direction_id, n.direction_name_id
FROM {{ ref('source_routes') }} AS r
CROSS JOIN {{ ref('directions') }} AS d
LEFT JOIN {{ ref('direction_names') }} AS n ON n.direction_name = CASE d.direction_id
    WHEN 0 THEN {{ json_value('r.direction_names', 0, 'text') }}
    WHEN 1 THEN {{ json_value('r.direction_names', 1, 'text') }}
END
