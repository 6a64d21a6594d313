title: San Francisco police incidents
description: An incident is one report, however many codes it has. It is dated by when it happened, in Pacific time.

macros: |
  {% macro counts(facet) %}(
    SELECT * FROM {{ ref('daily_counts') }} AS d
    WHERE d.facet = '{{ facet }}'
      AND {{ matches(year='d.year', month='d.month', date='d.incident_date', weekday='d.weekday') }}
  ){% endmacro %}
  {% macro totals(facet) %}(
    SELECT member, sum(incidents) AS incidents FROM {{ counts(facet) }} AS c GROUP BY member
  ){% endmacro %}
  {# One stray place would shrink the city to a dot. #}
  {% set in_city = 'l.latitude BETWEEN 37.6 AND 37.9 AND l.longitude BETWEEN -122.6 AND -122.3' %}
  {% macro name_of(number, names) %}substr('{{ names }}', 3 * CAST({{ number }} AS integer) - 2, 3){% endmacro %}

filters:
  year:
    type: integer
    options: SELECT DISTINCT year FROM {{ ref('daily_counts') }} AS d WHERE facet = 'resolution' ORDER BY 1 DESC
    clears: date
  month:
    type: integer
    options: {1: January, 2: February, 3: March, 4: April, 5: May, 6: June, 7: July, 8: August, 9: September,
              10: October, 11: November, 12: December}
    clears: date
  date: {type: date, clears: [year, month, weekday]}
  weekday:
    type: integer
    options: {1: Monday, 2: Tuesday, 3: Wednesday, 4: Thursday, 5: Friday, 6: Saturday, 7: Sunday}
    clears: date
  category: {local: true}

# Totals come from the facet resolution: every report has exactly one, and it has the fewest rows to add up.
panels:
  totals:
    kind: figures
    sql: |
      SELECT
        coalesce(sum(c.incidents), 0) AS incidents,
        count(DISTINCT c.incident_date) AS days_with_incidents,
        {{ round('1.0 * sum(c.incidents) / nullif(count(DISTINCT c.incident_date), 0)', 1) }} AS average_per_day,
        {{ round("100.0 * sum(CASE WHEN r.resolution = 'Open or Active' THEN c.incidents ELSE 0 END)"
                 " / sum(c.incidents)", 1) }} AS "Open or active, %"
      FROM {{ counts('resolution') }} AS c
      JOIN {{ ref('dim_resolution') }} AS r ON r.resolution_id = c.member

  by_year:
    kind: bar
    title: Incidents by year
    note: Click a year for its months.
    width: half
    unless: [year, date]
    label: year
    value: incidents
    drill: year
    sql: SELECT year, sum(incidents) AS incidents FROM {{ counts('resolution') }} AS c GROUP BY 1 ORDER BY 1
  by_month:
    kind: bar
    title: Incidents by month
    note: Click a month for its days.
    width: half
    when: year
    unless: [month, date]
    label: name
    value: incidents
    drill: month
    sql: |
      SELECT month, {{ name_of('month', 'JanFebMarAprMayJunJulAugSepOctNovDec') }} AS name, sum(incidents) AS incidents
      FROM {{ counts('resolution') }} AS c GROUP BY month ORDER BY month
  by_day:
    kind: bar
    title: Incidents by day
    note: Click a day for its hours.
    width: half
    when: [year, month]
    unless: date
    label: date
    value: incidents
    drill: date
    sql: |
      SELECT incident_date AS date, sum(incidents) AS incidents FROM {{ counts('resolution') }} AS c
      GROUP BY 1 ORDER BY 1
  by_hour:
    kind: bar
    title: Incidents by hour
    when: date
    label: hour
    value: incidents
    sql: |
      WITH RECURSIVE hours (hour) AS (SELECT 0 UNION ALL SELECT hour + 1 FROM hours WHERE hour < 23)
      SELECT h.hour, coalesce(t.incidents, 0) AS incidents
      FROM hours AS h LEFT JOIN {{ totals('hour') }} AS t ON t.member = h.hour ORDER BY 1

  week:
    kind: heatmap
    title: Time of the week
    note: By weekday and hour.
    width: half
    unless: date
    label: hour
    series: day
    value: incidents
    drill: weekday
    sql: |
      SELECT weekday, {{ name_of('weekday', 'MonTueWedThuFriSatSun') }} AS day, member AS hour, sum(incidents) AS incidents
      FROM {{ counts('hour') }} AS c GROUP BY weekday, member ORDER BY weekday, member

  places:
    kind: map
    title: Where
    note: In squares of about 200 m, each named after its busiest corner. Drag to zoom, and double-click to go back.
    width: half
    label: place
    value: incidents
    sql: |
      WITH located AS (
        SELECT l.intersection, l.latitude, l.longitude, f.incidents
        FROM (
          SELECT location_id, count(*) AS incidents FROM {{ ref('fact_incident') }} AS f
          {% if chosen('year', 'month', 'date', 'weekday') %}
          WHERE incident_date IN (SELECT incident_date FROM {{ counts('resolution') }} AS c)
          {% endif %}
          GROUP BY location_id
        ) AS f
        JOIN {{ ref('dim_location') }} AS l ON l.location_id = f.location_id
      ), corners AS (
        SELECT
          round(latitude / 0.002) AS north, round(longitude / 0.0025) AS east, intersection,
          avg(latitude) AS latitude, avg(longitude) AS longitude, sum(incidents) AS incidents
        FROM located AS l WHERE {{ in_city }} GROUP BY 1, 2, 3
      ), ranked AS (
        SELECT c.*, row_number() OVER (PARTITION BY north, east ORDER BY incidents DESC, intersection) AS nth
        FROM corners AS c
      )
      SELECT
        {{ round('avg(latitude)', 4) }} AS latitude, {{ round('avg(longitude)', 4) }} AS longitude,
        max(CASE nth WHEN 1 THEN intersection END)
          || CASE count(*) WHEN 1 THEN '' ELSE ' and ' || (count(*) - 1) || ' more' END AS place,
        sum(incidents) AS incidents
      FROM ranked GROUP BY north, east
      UNION ALL
      SELECT NULL, NULL, CASE WHEN latitude + longitude IS NULL THEN 'no place given' ELSE 'outside the city' END,
        sum(incidents)
      FROM located AS l WHERE ({{ in_city }}) IS NOT TRUE GROUP BY 3
    # The names of the largest neighborhoods.
    backdrop: |
      SELECT avg(latitude) AS latitude, avg(longitude) AS longitude, neighborhood AS label
      FROM {{ ref('dim_location') }} AS l WHERE neighborhood <> 'unknown' AND {{ in_city }}
      GROUP BY neighborhood ORDER BY count(*) DESC, neighborhood LIMIT 12

  categories:
    kind: ranking
    title: Categories
    note: An incident can have several. Click one for its subcategories.
    width: half
    unless: category
    label: category
    value: incidents
    drill: category
    sql: |
      SELECT k.category, sum(t.incidents) AS incidents
      FROM {{ totals('category') }} AS t JOIN {{ ref('dim_category') }} AS k ON k.category_id = t.member
      GROUP BY 1 ORDER BY 2 DESC, 1
  subcategories:
    kind: ranking
    title: Subcategories
    width: half
    when: category
    label: subcategory
    value: incidents
    sql: |
      SELECT k.subcategory, t.incidents
      FROM {{ totals('subcategory') }} AS t JOIN {{ ref('dim_category') }} AS k ON k.category_id = t.member
      WHERE {{ matches(category='k.category') }} ORDER BY 2 DESC, 1

  resolutions:
    kind: ranking
    title: Resolution
    note: As of each report.
    width: half
    label: resolution
    value: incidents
    sql: |
      SELECT r.resolution, t.incidents
      FROM {{ totals('resolution') }} AS t JOIN {{ ref('dim_resolution') }} AS r ON r.resolution_id = t.member
      ORDER BY 2 DESC, 1
  districts:
    kind: ranking
    title: Police district
    width: half
    label: district
    value: incidents
    sql: |
      SELECT d.district, t.incidents
      FROM {{ totals('district') }} AS t JOIN {{ ref('dim_district') }} AS d ON d.district_id = t.member
      ORDER BY 2 DESC, 1
