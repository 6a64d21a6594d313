SELECT
    year_month,
    city,
    {% for type in ['sunny', 'cloudy', 'rainy', 'thunder', 'other'] %}
    count(CASE WHEN weather_type = '{{ type }}' THEN 1 END) AS {{ type }}_days,
    {% endfor %}
    count(*) AS days
FROM {{ ref('staging_historic_and_forecast') }} AS w
GROUP BY year_month, city
