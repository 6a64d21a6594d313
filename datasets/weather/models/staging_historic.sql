SELECT
    city, date, provider, max_temp_c, min_temp_c, avg_temp_c, max_wind_kph, rain_mm, visibility_km, humidity, uv,
    condition_code, weather_condition, sunrise, sunset, moonrise, moonset, moon_phase, moon_illumination,
    coalesce(
        (SELECT c.weather_type FROM {{ ref('conditions') }} AS c WHERE c.condition_code = r.condition_code), 'other'
    ) AS weather_type
FROM {{ ref('raw_historic') }} AS r
