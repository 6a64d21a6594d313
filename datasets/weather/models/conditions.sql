{# WeatherAPI.com's codes start at 1000 and the WMO's, which Open-Meteo uses, end at 99. #}
{% set types = {
    'sunny': [1000, 0, 1],
    'cloudy': [1003, 1006, 1009, 2, 3],
    'rainy': [
        1063, 1072, 1150, 1153, 1168, 1171, 1180, 1183, 1186, 1189, 1192, 1195, 1198, 1201, 1240, 1243, 1246,
        51, 53, 55, 56, 57, 61, 63, 65, 66, 67, 80, 81, 82,
    ],
    'thunder': [1087, 1273, 1276, 1279, 1282, 95, 96, 97, 98, 99],
} %}
SELECT column1 AS condition_code, column2 AS weather_type
FROM (VALUES
    {% for type, codes in types.items() %}
    {% for code in codes %}({{ code }}, '{{ type }}'){{ ', ' if not loop.last }}{% endfor %}{{ ',' if not loop.last }}
    {% endfor %}
) AS codes
