title: Weather in Australia's largest cities
description: A week's forecast and a year's weather for Australia's ten largest cities, and what to do there.
schedule: "0 18 * * *"

sources:
  countriesnow:
    description: City populations, from an old UN table that hardly changes.
    type: python
    function: cities.pull
    url: ${COUNTRIESNOW_URL:-https://countriesnow.space}
    every: 30d

  forecast:
    description: The coming days for each city.
    type: python
    function: forecast.pull
    needs: [cities]
    settings:
      <<: &providers
        provider: ${WEATHER_PROVIDER:-weatherapi}
        weatherapi_key: ${WEATHERAPI_KEY:-}
        weatherapi_url: ${WEATHERAPI_URL:-https://api.weatherapi.com}
        weatherapi_range_days: ${WEATHERAPI_RANGE_DAYS:-30}
        openmeteo_url: ${OPENMETEO_URL:-https://api.open-meteo.com}
        openmeteo_archive_url: ${OPENMETEO_ARCHIVE_URL:-https://archive-api.open-meteo.com}
        openmeteo_geocoding_url: ${OPENMETEO_GEOCODING_URL:-https://geocoding-api.open-meteo.com}
        openmeteo_lag_days: ${OPENMETEO_LAG_DAYS:-5}
      weather_forecast_days: ${WEATHER_FORECAST_DAYS:-7}

  history:
    description: Past days for each city, through yesterday in its own zone.
    type: python
    function: history.pull
    # The forecast says where a city is, and so when its day ends.
    needs: [cities, raw_forecast]
    settings:
      <<: *providers
      weather_history_days: ${WEATHER_HISTORY_DAYS:-365}
      weather_step_days: ${WEATHER_STEP_DAYS:-60}

tables:
  cities:
    description: The ten most populous Australian cities, with twins such as Sydney and Greater Sydney merged.
    grain: One city.
    from: countriesnow
    write: mirror
    key: [city]
    columns: &city
      city: text
      country: {type: text, required: true}
      population: {type: integer, required: true, description: The largest count of the newest year.}
      year: {type: integer, required: true, description: The year of that count.}
      listed_as: {type: text, required: true, description: The name that the source gives that count.}

  # Past weather cannot refer to cities, or a city that left the ten would have to stay there.
  known_cities:
    description: Every city that is or has been among the ten, as it was last listed. Past weather refers to these.
    grain: One city.
    model: models/known_cities.sql
    write: merge
    key: [city]
    columns: *city

  raw_forecast:
    description: The latest forecast, replaced at each run.
    grain: One city and local day.
    from: forecast
    expects: &record
      [city, date, provider, place, region, country, latitude, longitude, timezone, max_temp_c, min_temp_c, avg_temp_c,
       max_wind_kph, rain_mm, visibility_km, humidity, uv, condition_code, weather_condition, sunrise, sunset,
       moonrise, moonset, moon_phase, moon_illumination, {name: provisional, optional: true}]
    clean: clean.days
    write: mirror
    key: [city, date]
    references: [&current_city {columns: [city], to: cities}]
    freshness: {warn_after: 2d}
    # Days expire: after a week without a run, all of them have. An empty forecast is still held.
    checks: {deletion_limit: "off"}
    columns: &raw
      <<: &weather
        city: text
        date: {type: date, description: In the city's own zone.}
        provider: {type: text, required: true, description: weatherapi or openmeteo.}
        max_temp_c: {type: float, required: true}
        min_temp_c: {type: float, required: true}
        avg_temp_c: float
        max_wind_kph: {type: float, required: true}
        rain_mm: {type: float, required: true, description: All precipitation.}
        visibility_km: {type: float, description: Empty in Open-Meteo's archive.}
        humidity: {type: float, description: "The day's mean, in percent."}
        uv: {type: float, description: The UV index. Empty in Open-Meteo's archive.}
        condition_code: {type: integer, required: true, description: "WeatherAPI.com's from 1000, the WMO's below 100."}
        weather_condition: {type: text, description: "The code in words, whose spelling varies."}
        sunrise: {type: text, description: "HH:MM on the local clock, like the other three times."}
        sunset: text
        moonrise: {type: text, description: Empty on a day without one.}
        moonset: {type: text, description: Empty on a day without one.}
        moon_phase: text
        moon_illumination: {type: float, description: In percent.}
      place: {type: text, description: The place that the provider took the city's name to mean.}
      region: text
      country: {type: text, required: true}
      latitude: {type: float, required: true}
      longitude: {type: float, required: true}
      timezone: {type: text, required: true}

  raw_historic:
    description: Past weather. Days are added and corrected, and never removed.
    grain: One city and local day.
    from: history.days
    expects: *record
    clean: clean.days
    write: merge
    key: [city, date]
    references: [&known_city {columns: [city], to: known_cities}]
    freshness: {warn_after: 2d}
    # A pull is as large as the time since the last one.
    checks: {volume: "off"}
    columns:
      <<: *raw
      provisional: {type: boolean, required: true, description: It stands in until Open-Meteo's archive has the day.}

  refused_days:
    description: Past days that the provider once would not give. Those still missing are in history_gaps.
    grain: One city and local day.
    from: history.refused
    write: merge
    key: [city, date]
    references: [*known_city]
    checks: {volume: "off"}
    columns:
      city: text
      date: date
      provider: {type: text, required: true}
      reason: {type: text, required: true}

  conditions:
    description: The type of weather that each provider's codes stand for. Any code not listed is of type other.
    grain: One condition code.
    model: models/conditions.sql
    write: mirror
    key: [condition_code]
    columns:
      condition_code: integer
      weather_type: {type: text, required: true, description: "sunny, cloudy, rainy or thunder."}

  staging_forecast:
    description: The forecast, classified.
    grain: One city and local day.
    model: models/staging_forecast.sql
    write: mirror
    key: [city, date]
    references: [*current_city, {columns: [city, date], to: raw_forecast}]
    checks: {deletion_limit: "off"}
    columns: &staged
      <<: *weather
      weather_type: {type: text, required: true, description: "sunny, cloudy, rainy, thunder or other."}

  staging_historic:
    description: Past weather, classified.
    grain: One city and local day.
    model: models/staging_historic.sql
    write: mirror
    per: date
    key: [city, date]
    references: [*known_city, {columns: [city, date], to: raw_historic}]
    columns: *staged

  staging_historic_and_forecast:
    description: Past and coming weather together. Where both have a day, history wins.
    grain: One city and local day.
    model: models/staging_historic_and_forecast.sql
    write: mirror
    per: date
    key: [city, date]
    references: [*known_city]
    columns:
      <<: *staged
      year_month: {type: text, required: true, description: YYYY-MM.}
      from_table: {type: text, required: true, description: historic or forecast.}

  serving_activities:
    description: What each day is good for. Each activity is yes or no, and bounds are inclusive.
    grain: One city and local day.
    model: models/serving_activities.sql
    write: mirror
    per: date
    key: [date, city]
    references: [*known_city, {columns: [city, date], to: staging_historic_and_forecast}]
    columns:
      date: date
      city: text
      weather_condition: text
      weather_type: {type: text, required: true}
      from_table: {type: text, required: true, description: historic or forecast.}
      werewolf: {type: text, required: true, description: Sunny at full moon.}
      picnics:
        type: text
        required: true
        description: From 10 to 30 °C, and sunny or partly cloudy. It is maybe when cloudy or overcast.
      indoor_activity: {type: text, required: true, description: Anything but sunny.}
      sailing: {type: text, required: true, description: The strongest wind is 9 to 23 km/h.}
      happy: {type: text, required: true, description: "At most 25 °C, with a humidity of 30 to 60%."}
      moonbathing: {type: text, required: true, description: The moon is at least 80% lit.}
      day_duration: {type: integer, description: Minutes from sunrise to sunset.}

  serving_rank_city_metrics_by_day:
    description: The cities ranked on each day. The highest value is 1, and ties share a rank and leave a gap.
    grain: One city and local day.
    model: models/serving_rank_city_metrics_by_day.sql
    write: mirror
    key: [day, city]
    references: [*known_city, {columns: {city: city, day: date}, to: staging_historic_and_forecast}]
    columns:
      day: date
      city: text
      max_temp_c: {type: float, required: true}
      max_temp_rank: {type: integer, required: true}
      min_temp_c: {type: float, required: true}
      min_temp_rank: {type: integer, required: true}
      max_wind_kph: {type: float, required: true}
      max_wind_rank: {type: integer, required: true}
      rain_mm: {type: float, required: true}
      rain_rank: {type: integer, required: true}

  serving_rank_city_metrics_by_month:
    description: Monthly means of temperature and wind, and the sum of rain, rounded to two places and then ranked.
    grain: One city and month.
    model: models/serving_rank_city_metrics_by_month.sql
    write: mirror
    per: year_month
    key: [year_month, city]
    references: [*known_city]
    columns:
      year_month: {type: text, description: YYYY-MM.}
      city: text
      days: &days {type: integer, required: true, description: "The days with figures, forecast ones included."}
      max_temp_c: {type: float, required: true}
      max_temp_rank: {type: integer, required: true}
      min_temp_c: {type: float, required: true}
      min_temp_rank: {type: integer, required: true}
      max_wind_kph: {type: float, required: true}
      max_wind_rank: {type: integer, required: true}
      rain_mm: {type: float, required: true}
      rain_rank: {type: integer, required: true}

  serving_weather_condition_count_by_month:
    description: Days of each type of weather. The five counts add up to days.
    grain: One city and month.
    model: models/serving_weather_condition_count_by_month.sql
    write: mirror
    per: year_month
    key: [year_month, city]
    references: [*known_city]
    columns:
      year_month: {type: text, description: YYYY-MM.}
      city: text
      days: *days
      sunny_days: {type: integer, required: true}
      cloudy_days: {type: integer, required: true}
      rainy_days: {type: integer, required: true}
      thunder_days: {type: integer, required: true}
      other_days: {type: integer, required: true, description: "Mist, fog, sleet, snow and unknown codes."}

  serving_weather_condition_count_by_years:
    description: Days of each type of weather. The five counts add up to days.
    grain: One city and year.
    model: models/serving_weather_condition_count_by_years.sql
    write: mirror
    key: [year, city]
    references: [*known_city]
    columns:
      year: integer
      city: text
      days: *days
      sunny_days: {type: integer, required: true}
      cloudy_days: {type: integer, required: true}
      rainy_days: {type: integer, required: true}
      thunder_days: {type: integer, required: true}
      other_days: {type: integer, required: true, description: "Mist, fog, sleet, snow and unknown codes."}

views:
  history_gaps:
    sql: models/history_gaps.sql
    description: Past days that are missing because they were not given, or were set aside. A run with --full asks again.
    types: {date: date}
    grain: One city and local day.
