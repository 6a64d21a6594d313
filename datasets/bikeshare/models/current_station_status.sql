{# One index look-up per station, where max() or row_number() would read the whole history.
   CROSS JOIN keeps SQLite from starting at station_status. #}
SELECT
    i.station_id,
    i.name,
    i.lat,
    i.lon,
    i.capacity,
    i.region_id,
    r.name AS region_name,
    s.status_id,
    s.last_updated AS changed_at,
    s.num_bikes_available,
    s.num_ebikes_available,
    s.num_bikes_disabled,
    s.num_docks_available,
    s.num_docks_disabled,
    s.is_installed,
    s.is_renting,
    s.is_returning
FROM {{ ref('listed_stations') }} AS l
JOIN {{ ref('station_information') }} AS i ON i.station_id = l.station_id
LEFT JOIN {{ ref('system_regions') }} AS r ON r.region_id = i.region_id
CROSS JOIN {{ ref('station_status') }} AS s
WHERE s.status_id = (
    SELECT latest.status_id FROM (
        SELECT o.last_updated, o.status_id FROM {{ ref('station_status') }} AS o
        WHERE o.station_id = l.station_id ORDER BY o.last_updated DESC LIMIT 1
    ) AS latest
)
