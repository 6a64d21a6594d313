SELECT direction_name
FROM (
    SELECT {{ json_value('r.direction_names', 0, 'text') }} AS direction_name FROM {{ ref('source_routes') }} AS r
    UNION
    SELECT {{ json_value('r.direction_names', 1, 'text') }} FROM {{ ref('source_routes') }} AS r
) AS used
WHERE direction_name <> ''
