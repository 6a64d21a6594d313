SELECT
    v.incident_id,
    f.incident_number,
    v.valid_from AS changed_at,
    earlier.resolution AS previous_resolution,
    later.resolution
FROM (
    SELECT
        h.incident_id,
        h.valid_from,
        h.resolution_id,
        lag(h.resolution_id) OVER (PARTITION BY h.incident_id ORDER BY h._version) AS previous_id
    FROM {{ history('fact_incident') }} AS h
    -- Few reports are ever edited, and only those need sorting.
    WHERE h.incident_id IN (SELECT e.incident_id FROM {{ history('fact_incident') }} AS e WHERE e._until IS NOT NULL)
) AS v
-- This leaves out a report that was removed, as a sealed one is.
JOIN {{ ref('fact_incident') }} AS f ON f.incident_id = v.incident_id
JOIN {{ ref('dim_resolution') }} AS earlier ON earlier.resolution_id = v.previous_id
JOIN {{ ref('dim_resolution') }} AS later ON later.resolution_id = v.resolution_id
WHERE v.resolution_id <> v.previous_id
