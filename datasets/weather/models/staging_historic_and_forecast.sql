{% set columns %}
    city, date, provider, max_temp_c, min_temp_c, avg_temp_c, max_wind_kph, rain_mm, visibility_km, humidity, uv,
    condition_code, weather_condition, sunrise, sunset, moonrise, moonset, moon_phase, moon_illumination, weather_type,
    {{ year_month('date') }} AS year_month
{% endset %}
SELECT {{ columns }}, 'historic' AS from_table
FROM {{ ref('staging_historic') }} AS h
UNION ALL
SELECT {{ columns }}, 'forecast' AS from_table
FROM {{ ref('staging_forecast') }} AS f
WHERE NOT EXISTS (SELECT 1 FROM {{ ref('staging_historic') }} AS h WHERE h.city = f.city AND h.date = f.date)
