SELECT l.line_id, l.short_name, l.long_name, c.color_id, t.color_id AS text_color_id, l.sort_order
FROM {{ ref('source_lines') }} AS l
LEFT JOIN {{ ref('colors') }} AS c ON c.color = upper(l.color)
LEFT JOIN {{ ref('colors') }} AS t ON t.color = upper(l.text_color)
