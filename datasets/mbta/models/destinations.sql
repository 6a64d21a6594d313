SELECT destination
FROM (
    SELECT {{ json_value('r.destinations', 0, 'text') }} AS destination FROM {{ ref('source_routes') }} AS r
    UNION
    SELECT {{ json_value('r.destinations', 1, 'text') }} FROM {{ ref('source_routes') }} AS r
) AS used
WHERE destination <> ''
