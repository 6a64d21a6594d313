SELECT
    CAST(substr(year_month, 1, 4) AS integer) AS year,
    city,
    {% for type in ['sunny', 'cloudy', 'rainy', 'thunder', 'other'] %}
    sum({{ type }}_days) AS {{ type }}_days,
    {% endfor %}
    sum(days) AS days
FROM {{ ref('serving_weather_condition_count_by_month') }} AS m
GROUP BY 1, 2
