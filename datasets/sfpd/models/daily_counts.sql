{% macro counted(facet, table, member, condition='1 = 1') %}
    SELECT '{{ facet }}' AS facet, r.incident_date, {{ member }} AS member, count(*) AS incidents
    FROM {{ ref('fact_incident') if table == 'fact' else ref('incident_category') }} AS r
    WHERE {{ condition }}
    GROUP BY 2, 3
{% endmacro %}
SELECT
    c.facet,
    c.incident_date,
    c.member,
    {{ year('c.incident_date') }} AS year,
    {{ month('c.incident_date') }} AS month,
    {{ weekday('c.incident_date') }} AS weekday,
    c.incidents
FROM (
    {{ counted('hour', 'fact', 'r.incident_time_id % 100') }}
    UNION ALL {{ counted('resolution', 'fact', 'r.resolution_id') }}
    UNION ALL {{ counted('district', 'fact', 'r.district_id') }}
    UNION ALL {{ counted('category', 'bridge', 'r.category_id', 'r.counts_for_category') }}
    UNION ALL {{ counted('subcategory', 'bridge', 'r.category_id') }}
) AS c
