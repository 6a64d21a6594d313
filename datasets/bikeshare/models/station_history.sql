SELECT
    s.station_id,
    s.valid_from,
    s.valid_to,
    s.load_id,
    s.name,
    s.short_name,
    s.lat,
    s.lon,
    s.address,
    s.capacity,
    s.region_id,
    s.rental_methods
FROM {{ history('station_information') }} AS s
