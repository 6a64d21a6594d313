SELECT
    m.*,
    rank() OVER (PARTITION BY year_month ORDER BY max_temp_c DESC) AS max_temp_rank,
    rank() OVER (PARTITION BY year_month ORDER BY min_temp_c DESC) AS min_temp_rank,
    rank() OVER (PARTITION BY year_month ORDER BY max_wind_kph DESC) AS max_wind_rank,
    rank() OVER (PARTITION BY year_month ORDER BY rain_mm DESC) AS rain_rank
FROM (
    -- Rounded first, so that cities that show the same figure share a rank.
    SELECT
        year_month,
        city,
        count(*) AS days,
        {{ round('avg(max_temp_c)', 2) }} AS max_temp_c,
        {{ round('avg(min_temp_c)', 2) }} AS min_temp_c,
        {{ round('avg(max_wind_kph)', 2) }} AS max_wind_kph,
        {{ round('sum(rain_mm)', 2) }} AS rain_mm
    FROM {{ ref('staging_historic_and_forecast') }} AS w
    GROUP BY year_month, city
) AS m
