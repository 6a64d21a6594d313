SELECT city, country, population, year, listed_as FROM {{ ref('cities') }} AS c
