title: What to do where
description: The forecast for Australia's ten largest cities, and how they rank.

macros: |
  {% set activities = {'picnics': 'Picnics', 'sailing': 'Sailing', 'happy': 'Happy', 'moonbathing': 'Moonbathing',
                       'werewolf': 'Werewolf', 'indoor_activity': 'Indoors'} %}
  {% set week %}(
    SELECT * FROM {{ ref('serving_activities') }} AS a
    WHERE a.from_table = 'forecast' AND {{ matches(city='a.city') }}
  ){% endset %}
  {% set ranks = ref('serving_rank_city_metrics_by_month') %}
  {% macro in_month(column) %}
    {{ column }} = coalesce({{ value('month') }}, (
      SELECT {{ year_month('min(date)') }} FROM {{ ref('staging_forecast') }} AS f
    ))
  {% endmacro %}
  {% macro ranking(column, name) %}
    SELECT city, {{ round(column, 1) }} AS "{{ name }}" FROM {{ ranks }} AS r
    WHERE {{ in_month('year_month') }} ORDER BY {{ column }} DESC, city
  {% endmacro %}

filters:
  city:
    options: SELECT city FROM {{ ref('cities') }} AS c ORDER BY 1
  month:
    title: Month of the rankings
    blank: The forecast's first
    options: SELECT DISTINCT year_month FROM {{ ranks }} AS r ORDER BY 1 DESC

panels:
  activities:
    kind: heatmap
    title: Good days in the forecast
    note: How many forecast days suit each activity. Click a city for its days.
    width: half
    label: activity
    series: city
    value: days
    drill: city
    sql: |
      {% for column, name in activities.items() %}
      SELECT city, {{ loop.index }} AS position, '{{ name }}' AS activity, count(CASE {{ column }} WHEN 'yes' THEN 1 END) AS days
      FROM {{ week }} AS w GROUP BY city {{ 'ORDER BY 1, 2' if loop.last else 'UNION ALL' }}
      {% endfor %}
  highs:
    kind: heatmap
    title: Highs in the forecast
    note: In °C.
    width: half
    label: day
    series: city
    value: high
    drill: city
    sql: |
      SELECT city, substr(CAST(date AS text), 6) AS day, {{ round('max_temp_c', 0) }} AS high
      FROM {{ ref('staging_forecast') }} AS f WHERE {{ matches(city='city') }} ORDER BY date, city
  days:
    kind: table
    title: Day by day
    sql: |
      SELECT
        w.date, w.city, w.weather_condition AS weather, d.min_temp_c AS "Low, °C", d.max_temp_c AS "High, °C",
        substr(''
          {% for column, name in activities.items() %}
          || CASE {{ column }} WHEN 'yes' THEN ', {{ name }}' WHEN 'maybe' THEN ', {{ name }} (maybe)' ELSE '' END
          {% endfor %}, 3) AS good_for
      FROM {{ week }} AS w
      JOIN {{ ref('serving_rank_city_metrics_by_day') }} AS d ON d.day = w.date AND d.city = w.city
      ORDER BY 1, 2
  hottest:
    kind: ranking
    title: Hottest
    note: The month's mean high, in °C.
    width: third
    label: city
    value: high
    sql: "{{ ranking('max_temp_c', 'high') }}"
  windiest:
    kind: ranking
    title: Windiest
    note: The month's mean of the strongest wind, in km/h.
    width: third
    label: city
    value: wind
    sql: "{{ ranking('max_wind_kph', 'wind') }}"
  wettest:
    kind: ranking
    title: Wettest
    note: The month's rain, in mm.
    width: third
    label: city
    value: rain
    sql: "{{ ranking('rain_mm', 'rain') }}"
  weather_types:
    kind: ranking
    title: The month's days by type of weather
    note: Forecast days count too, here and in the rankings.
    label: city
    value: [sunny, cloudy, rainy, thunder, other]
    colors: {sunny: "#e8a13a", cloudy: "#c3ccd3", rainy: "#1f7a8c", thunder: "#7161b8", other: "#5b6b77"}
    sql: |
      SELECT city, sunny_days AS sunny, cloudy_days AS cloudy, rainy_days AS rainy, thunder_days AS thunder, other_days AS other
      FROM {{ ref('serving_weather_condition_count_by_month') }} AS m
      WHERE {{ in_month('year_month') }} ORDER BY sunny DESC, city
