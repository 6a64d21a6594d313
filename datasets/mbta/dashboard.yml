title: MBTA vehicles
description: Each vehicle's latest published position. Data provided by MassDOT.

macros: |
  {% set route_name = "coalesce(nullif(r.short_name, ''), r.long_name, r.route_id)" %}
  {% macro on_route(alias) %}
    LEFT JOIN {{ ref('routes') }} AS r ON r.route_id = {{ alias }}.route_id
    WHERE {{ matches(service='r.description', route='r.route_id') }}
  {% endmacro %}

filters:
  service:
    options: SELECT DISTINCT description FROM {{ ref('routes') }} AS r ORDER BY 1
    clears: route
  route:
    options: |
      SELECT r.route_id, {{ route_name }} AS name FROM {{ ref('routes') }} AS r
      WHERE {{ matches(service='r.description') }} ORDER BY r.sort_order, 1

panels:
  totals:
    kind: figures
    sql: |
      SELECT
        count(*) AS vehicles_ever_seen,
        (SELECT count(*) FROM {{ ref('vehicles_in_transit') }} AS v {{ on_route('v') }}) AS in_transit,
        (SELECT count(*) FROM {{ ref('stale_vehicles') }} AS v {{ on_route('v') }}) AS stale,
        count(DISTINCT v.route_id) AS routes_last_seen_on
      FROM {{ ref('vehicles_data') }} AS v {{ on_route('v') }}
  vehicles:
    kind: map
    title: Where they were last seen
    note: Grey dots are stops. Click a vehicle for its route.
    width: half
    label: vehicle
    series: service
    drill: route
    sql: |
      SELECT
        v.latitude, v.longitude, v.route_id AS route, coalesce(r.description, 'No route') AS service,
        coalesce(v.label, v.vehicle_id) || coalesce(' on ' || {{ route_name }}, '') AS vehicle
      FROM {{ ref('vehicles_data') }} AS v {{ on_route('v') }}
      ORDER BY r.route_type, service
    backdrop: |
      SELECT DISTINCT {{ round('latitude', 3) }} AS latitude, {{ round('longitude', 3) }} AS longitude
      FROM {{ ref('stops') }} AS s WHERE location_type = 0
  time_at_stops:
    kind: ranking
    title: Time at stops
    note: On average over the last 180 versions, in seconds from a visit's first position to its last.
    width: half
    label: stop
    value: seconds
    # Not the view time_at_stops, which sorts the whole history. This reads each vehicle's latest rows by the key.
    sql: |
      WITH visits AS (
        SELECT h.route_id, h.stop_id, {{ seconds_between('min(h.updated_at)', 'max(h.updated_at)') }} AS seconds
        FROM {{ ref('vehicles_data') }} AS v
        CROSS JOIN {{ ref('vehicles_data_history') }} AS h
        WHERE h.vehicle_id = v.vehicle_id AND h.current_status = 'STOPPED_AT' AND h.stop_id IS NOT NULL
          AND h.updated_at >= coalesce(
            (SELECT promoted_at FROM {{ ref('_versions') }} AS l ORDER BY version DESC LIMIT 1 OFFSET 180),
            {{ cast("'1970-01-01'", 'timestamp') }}
          )
        GROUP BY h.vehicle_id, h.trip_id, h.route_id, h.stop_id
      )
      SELECT coalesce(s.name, t.stop_id) AS stop, {{ round('avg(t.seconds)', 0) }} AS seconds, count(*) AS visits
      FROM visits AS t LEFT JOIN {{ ref('stops') }} AS s ON s.stop_id = t.stop_id {{ on_route('t') }}
      GROUP BY 1 ORDER BY 2 DESC, 1
  in_transit:
    kind: table
    title: In transit
    note: Between stops, and heard in the last 10 minutes.
    width: half
    sql: |
      SELECT v.label AS vehicle, {{ route_name }} AS route, v.destination, v.next_stop_name AS next_stop
      FROM {{ ref('vehicles_in_transit') }} AS v {{ on_route('v') }}
      ORDER BY r.sort_order, v.vehicle_id
  stale:
    kind: table
    title: Stale
    note: No position in the last 10 minutes.
    width: half
    sql: |
      SELECT v.label AS vehicle, {{ route_name }} AS route, v.stop_name AS at_or_bound_for, v.minutes_silent
      FROM {{ ref('stale_vehicles') }} AS v {{ on_route('v') }}
      ORDER BY v.minutes_silent, v.vehicle_id
