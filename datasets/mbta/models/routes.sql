SELECT
    r.route_id,
    r.line_id,
    r.agency_id,
    r.short_name,
    r.long_name,
    r.description,
    r.fare_class,
    r.route_type,
    r.listed,
    c.color_id,
    t.color_id AS text_color_id,
    r.sort_order
FROM {{ ref('source_routes') }} AS r
LEFT JOIN {{ ref('colors') }} AS c ON c.color = upper(r.color)
LEFT JOIN {{ ref('colors') }} AS t ON t.color = upper(r.text_color)
