title: Bike availability
description: The stations that the feed lists, as of its latest change.

macros: |
  {% set stations %}(
    SELECT s.*,
      CASE
        WHEN NOT (is_installed AND is_renting) THEN 'Closed'
        WHEN num_bikes_available = 0 THEN 'No bikes'
        WHEN num_docks_available = 0 THEN 'No docks'
        ELSE 'Bikes and docks'
      END AS state
    FROM {{ ref('current_station_status') }} AS s
    WHERE {{ matches(region='s.region_id', station='s.station_id') }}
  ){% endset %}

filters:
  region:
    options: SELECT region_id, name FROM {{ ref('system_regions') }} AS r ORDER BY 2
    clears: station
  station:
    options: |
      SELECT station_id, name FROM {{ ref('current_station_status') }} AS s
      WHERE {{ matches(region='s.region_id') }} ORDER BY 2

panels:
  totals:
    kind: figures
    sql: |
      SELECT
        count(*) AS stations,
        sum(num_bikes_available) AS bikes,
        sum(num_ebikes_available) AS "Of which e-bikes",
        sum(num_docks_available) AS free_docks,
        count(CASE WHEN state = 'No bikes' THEN 1 END) AS empty_stations
      FROM {{ stations }} AS s
  stations:
    kind: map
    title: Latest availability
    note: A larger dot has more bikes. Click one for its history.
    width: two_thirds
    label: name
    series: state
    value: bikes
    colors: {Bikes and docks: "#1f7a8c", No bikes: "#d1564b", No docks: "#e8a13a", Closed: "#5b6b77"}
    drill: station
    sql: |
      SELECT station_id AS station, name, lat AS latitude, lon AS longitude, state, num_bikes_available AS bikes
      FROM {{ stations }} AS s
      ORDER BY CASE state WHEN 'Bikes and docks' THEN 1 WHEN 'No bikes' THEN 2 WHEN 'No docks' THEN 3 ELSE 4 END
    backdrop: SELECT lat AS latitude, lon AS longitude FROM {{ ref('current_station_status') }} AS s
  fewest:
    kind: table
    title: Fewest bikes
    note: The open stations, from the one that runs shortest.
    width: third
    sql: |
      SELECT name AS station, num_bikes_available AS bikes, num_docks_available AS docks
      FROM {{ stations }} AS s WHERE state <> 'Closed' ORDER BY 2, 3 DESC, 1
  history:
    kind: line
    title: Availability over time
    note: Of the stations that are listed now, at up to 48 moments spread over the last 100,000 changes, in UTC.
    label: time
    value: [bikes, free_docks]
    # A row holds until the station's next one. Looking each up by the key costs the same however long the history is.
    sql: |
      WITH recent AS (
        SELECT DISTINCT last_updated FROM {{ ref('station_status') }} AS s
        WHERE status_id > (SELECT max(status_id) - 100000 FROM {{ ref('station_status') }} AS s)
      ), moments AS (
        SELECT max(last_updated) AS time
        FROM (SELECT last_updated, ntile(48) OVER (ORDER BY last_updated) AS part FROM recent) AS r GROUP BY part
      )
      SELECT m.time, sum(h.num_bikes_available) AS bikes, sum(h.num_docks_available) AS free_docks
      FROM moments AS m
      CROSS JOIN {{ ref('listed_stations') }} AS l
      CROSS JOIN {{ ref('station_information') }} AS i
      CROSS JOIN {{ ref('station_status') }} AS h
      WHERE i.station_id = l.station_id AND {{ matches(region='i.region_id', station='i.station_id') }}
        AND h.status_id = (
          SELECT latest.status_id FROM (
            SELECT o.last_updated, o.status_id FROM {{ ref('station_status') }} AS o
            WHERE o.station_id = l.station_id AND o.last_updated <= m.time ORDER BY o.last_updated DESC LIMIT 1
          ) AS latest
        )
      GROUP BY 1 ORDER BY 1
