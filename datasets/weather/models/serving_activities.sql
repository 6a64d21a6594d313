{% macro yes_if(condition) %}CASE WHEN {{ condition }} THEN 'yes' ELSE 'no' END{% endmacro %}
{% macro minutes(time) %}
    (CAST(substr({{ time }}, 1, 2) AS integer) * 60 + CAST(substr({{ time }}, 4, 2) AS integer))
{% endmacro %}
{% set partly_cloudy = 'condition_code IN (1003, 2)' %}
SELECT
    date,
    city,
    weather_condition,
    weather_type,
    from_table,
    {{ yes_if("moon_phase = 'Full Moon' AND weather_type = 'sunny'") }} AS werewolf,
    CASE
        WHEN min_temp_c < 10 OR max_temp_c > 30 THEN 'no'
        WHEN weather_type = 'sunny' OR {{ partly_cloudy }} THEN 'yes'
        WHEN weather_type = 'cloudy' THEN 'maybe'
        ELSE 'no'
    END AS picnics,
    {{ yes_if("weather_type <> 'sunny'") }} AS indoor_activity,
    {{ yes_if('max_wind_kph BETWEEN 9 AND 23') }} AS sailing,
    {{ yes_if('max_temp_c <= 25 AND humidity BETWEEN 30 AND 60') }} AS happy,
    {{ yes_if('moon_illumination >= 80') }} AS moonbathing,
    {{ minutes('sunset') }} - {{ minutes('sunrise') }} AS day_duration
FROM {{ ref('staging_historic_and_forecast') }} AS w
