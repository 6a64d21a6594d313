SELECT
    date AS day,
    city,
    max_temp_c,
    rank() OVER (PARTITION BY date ORDER BY max_temp_c DESC) AS max_temp_rank,
    min_temp_c,
    rank() OVER (PARTITION BY date ORDER BY min_temp_c DESC) AS min_temp_rank,
    max_wind_kph,
    rank() OVER (PARTITION BY date ORDER BY max_wind_kph DESC) AS max_wind_rank,
    rain_mm,
    rank() OVER (PARTITION BY date ORDER BY rain_mm DESC) AS rain_rank
FROM {{ ref('staging_historic_and_forecast') }} AS w
