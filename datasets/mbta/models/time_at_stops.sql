{# After a longer silence, nobody knows whether the vehicle stayed or left and came back. #}
{% set longest_gap = 900 %}
WITH positions AS (
    SELECT
        vehicle_id,
        updated_at,
        route_id,
        stop_id,
        current_status,
        CASE
            WHEN lag(current_status) OVER track = 'STOPPED_AT'
                AND lag(stop_id) OVER track = stop_id
                AND coalesce(lag(route_id) OVER track, '') = coalesce(route_id, '')
                AND {{ seconds_between('lag(updated_at) OVER track', 'updated_at') }} <= {{ longest_gap }}
            THEN 0 ELSE 1
        END AS starts_visit,
        lead(updated_at) OVER track AS next_at
    FROM {{ ref('vehicles_data_history') }} AS h
    WINDOW track AS (PARTITION BY vehicle_id ORDER BY updated_at)
),
stopped AS (
    SELECT p.*, sum(starts_visit) OVER (PARTITION BY vehicle_id ORDER BY updated_at) AS visit
    FROM positions AS p
    WHERE current_status = 'STOPPED_AT' AND stop_id IS NOT NULL
),
visits AS (
    SELECT
        vehicle_id,
        route_id,
        stop_id,
        min(updated_at) AS first_seen_at,
        max(updated_at) AS last_seen_at,
        max(next_at) AS next_at,
        count(*) AS positions
    FROM stopped
    GROUP BY vehicle_id, visit, route_id, stop_id
)
SELECT
    v.vehicle_id,
    v.route_id,
    v.stop_id,
    s.name AS stop_name,
    v.first_seen_at,
    v.last_seen_at,
    {{ seconds_between('v.first_seen_at', 'v.last_seen_at') }} AS seconds_stopped,
    CASE
        WHEN v.next_at > v.last_seen_at AND {{ seconds_between('v.last_seen_at', 'v.next_at') }} <= {{ longest_gap }}
        THEN v.next_at
    END AS left_by,
    v.positions
FROM visits AS v
LEFT JOIN {{ ref('stops') }} AS s ON s.stop_id = v.stop_id
