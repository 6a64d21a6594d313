SELECT DISTINCT municipality FROM {{ ref('source_stops') }} AS s WHERE municipality IS NOT NULL
