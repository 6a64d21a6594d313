description: Where each MBTA vehicle is and has been, with the network it runs on. Data provided by MassDOT.
schedule: "* * * * *"

sources:
  lines:
    type: http
    url: ${MBTA_URL:-https://api-v3.mbta.com}/lines
    headers: &headers
      x-api-key: ${MBTA_API_KEY:-}
      # Otherwise the shape of the answer depends on when the key was issued.
      MBTA-Version: "2021-01-09"
    records: data
    paging: {next: links.next}
    every: 6h
  routes:
    type: http
    url: ${MBTA_URL:-https://api-v3.mbta.com}/routes
    # To the service, false means "listed or not". Vehicles run on both kinds.
    params: {"filter[listed_route]": "false"}
    headers: *headers
    records: data
    paging: {next: links.next}
    every: 6h
  stops:
    type: http
    url: ${MBTA_URL:-https://api-v3.mbta.com}/stops
    headers: *headers
    records: data
    paging: {next: links.next}
    every: 6h
  vehicles:
    # Never paged: each page is cut from a list that has moved on, so rows would be skipped.
    type: http
    url: ${MBTA_URL:-https://api-v3.mbta.com}/vehicles
    headers: *headers
    records: data
    live: true

checks:
  # Every record has fields that are not kept, and the service adds more within a version.
  column_added: "off"

tables:
  # These three merge, because old positions still name the routes and stops that the service has dropped.
  source_lines:
    description: Lines as the service last gave them. Analysts want `lines`.
    grain: One line.
    from: lines
    key: [line_id]
    columns:
      line_id: {type: text, from: id}
      short_name: {type: text, from: attributes.short_name}
      long_name: {type: text, from: attributes.long_name}
      color: {type: text, from: attributes.color}
      text_color: {type: text, from: attributes.text_color}
      sort_order: {type: integer, from: attributes.sort_order}

  source_routes:
    description: Routes as the service last gave them. Analysts want `routes`.
    grain: One route.
    from: routes
    key: [route_id]
    columns:
      route_id: {type: text, from: id}
      line_id: {type: text, from: relationships.line.data.id}
      agency_id: {type: text, from: relationships.agency.data.id, optional: true}
      short_name: {type: text, from: attributes.short_name}
      long_name: {type: text, from: attributes.long_name}
      description: {type: text, from: attributes.description}
      fare_class: {type: text, from: attributes.fare_class}
      route_type: {type: integer, from: attributes.type}
      listed: {type: boolean, from: attributes.listed_route, optional: true}
      color: {type: text, from: attributes.color}
      text_color: {type: text, from: attributes.text_color}
      sort_order: {type: integer, from: attributes.sort_order}
      direction_names: {type: json, from: attributes.direction_names, description: "A pair, by direction_id."}
      destinations: {type: json, from: attributes.direction_destinations, description: "A pair, by direction_id."}

  source_stops:
    description: Stops as the service last gave them. Analysts want `stops`.
    grain: One stop, platform, station, entrance or node.
    from: stops
    key: [stop_id]
    columns:
      stop_id: {type: text, from: id}
      parent_station_id: {type: text, from: relationships.parent_station.data.id}
      zone_id: {type: text, from: relationships.zone.data.id}
      name: {type: text, from: attributes.name}
      description: {type: text, from: attributes.description}
      location_type: {type: integer, from: attributes.location_type}
      vehicle_type: {type: integer, from: attributes.vehicle_type}
      platform_code: {type: text, from: attributes.platform_code}
      platform_name: {type: text, from: attributes.platform_name}
      wheelchair_boarding: {type: integer, from: attributes.wheelchair_boarding}
      latitude: {type: float, from: attributes.latitude}
      longitude: {type: float, from: attributes.longitude}
      address: {type: text, from: attributes.address}
      municipality: {type: text, from: attributes.municipality}
      on_street: {type: text, from: attributes.on_street}
      at_street: {type: text, from: attributes.at_street}

  colors:
    description: The background and text colours of lines and routes.
    grain: One colour.
    model: models/colors.sql
    write: merge
    key: [color]
    surrogate: color_id
    columns:
      color: {type: text, description: "Six hex digits in upper case, without #."}

  municipalities:
    description: The cities and towns that have a stop.
    grain: One municipality.
    model: models/municipalities.sql
    write: merge
    key: [municipality]
    surrogate: municipality_id
    columns: {municipality: text}

  streets:
    description: The streets that stops are on or at.
    grain: One street name, in whichever municipality.
    model: models/streets.sql
    write: merge
    key: [street]
    surrogate: street_id
    columns: {street: text}

  directions:
    description: The two directions of travel. What each means depends on the route; see the two bridges.
    grain: One direction.
    model: models/directions.sql
    key: [direction_id]
    columns:
      direction_id: {type: integer, description: 0 or 1.}

  direction_names:
    description: What routes call their directions, such as Inbound or North.
    grain: One name.
    model: models/direction_names.sql
    write: merge
    key: [direction_name]
    surrogate: direction_name_id
    columns: {direction_name: text}

  destinations:
    description: The places that routes are signed for.
    grain: One destination.
    model: models/destinations.sql
    write: merge
    key: [destination]
    surrogate: destination_id
    columns: {destination: text}

  lines:
    description: Groups of routes that riders know under one name.
    grain: One line.
    model: models/lines.sql
    key: [line_id]
    columns:
      line_id: text
      short_name: text
      long_name: text
      color_id: {type: integer, references: colors.color_id}
      text_color_id: {type: integer, references: colors.color_id}
      sort_order: integer

  routes:
    description: Every route that the service has given, listed or not.
    grain: One route.
    model: models/routes.sql
    key: [route_id]
    columns:
      route_id: text
      # Setting the route aside would take all its positions with it.
      line_id: {type: text, references: {to: lines.line_id, severity: warn}, description: Empty for a route in no line.}
      agency_id: text
      short_name: text
      long_name: text
      description: {type: text, description: "The kind of service, such as Local Bus."}
      fare_class: text
      route_type: {type: integer, description: "0 light rail, 1 subway, 2 commuter rail, 3 bus, 4 ferry."}
      listed: {type: boolean, description: Whether the MBTA shows it in lists of routes.}
      color_id: {type: integer, references: colors.color_id}
      text_color_id: {type: integer, references: colors.color_id}
      sort_order: integer

  stops:
    description: Every stop that the service has given, with the stations and their parts.
    grain: One stop, platform, station, entrance or node.
    model: models/stops.sql
    key: [stop_id]
    columns:
      stop_id: text
      parent_station_id: {type: text, references: {to: stops.stop_id, severity: warn}}
      zone_id: {type: text, description: The fare zone.}
      name: text
      description: text
      location_type: {type: integer, description: "0 stop or platform, 1 station, 2 entrance, 3 node in a station."}
      vehicle_type: {type: integer, description: As route_type in routes.}
      platform_code: text
      platform_name: text
      wheelchair_boarding: {type: integer, description: "0 unknown, 1 accessible, 2 not accessible."}
      latitude: {type: float, description: Empty for some nodes.}
      longitude: float
      address: text
      municipality_id: {type: integer, references: municipalities.municipality_id}
      on_street_id: {type: integer, references: streets.street_id}
      at_street_id: {type: integer, references: streets.street_id, description: The cross street.}

  direction_names_routes:
    description: What each route calls each of its directions.
    grain: One direction of one route.
    model: models/direction_names_routes.sql
    key: [route_id, direction_id]
    columns:
      route_id: {type: text, references: routes.route_id}
      direction_id: {type: integer, references: directions.direction_id}
      direction_name_id:
        type: integer
        references: direction_names.direction_name_id
        description: Empty if the route gives none.

  destinations_routes:
    description: Where each route goes in each of its directions.
    grain: One direction of one route.
    model: models/destinations_routes.sql
    key: [route_id, direction_id]
    columns:
      route_id: {type: text, references: routes.route_id}
      direction_id: {type: integer, references: directions.direction_id}
      destination_id: {type: integer, references: destinations.destination_id, description: Empty if the route gives none.}

  vehicles_data_history:
    description: Every position that was polled, once.
    grain: One vehicle at one updated_at.
    from: vehicles
    write: append
    key: [vehicle_id, updated_at]
    # It never blocks, since the feed may have nothing new for hours at night.
    freshness: {column: updated_at, warn_after: 30m}
    checks:
      # Shuttles on unknown routes can be all of a night's fleet, so only unusable rows count towards a hold.
      quarantine_limit: "off"
      cast: &many {severity: hold, rows: 20, share: 0.1}
      required: *many
      expectation: *many
    columns:
      vehicle_id: {type: text, from: id}
      updated_at: {type: timestamp, from: attributes.updated_at, description: "When the vehicle reported, in UTC."}
      label: {type: text, from: attributes.label, description: The number that riders see.}
      route_id: {type: text, from: relationships.route.data.id, references: routes.route_id}
      trip_id: {type: text, from: relationships.trip.data.id}
      stop_id:
        type: text
        from: relationships.stop.data.id
        references: {to: stops.stop_id, severity: warn}
        description: The stop that it is at or heading for.
      direction_id: {type: integer, from: attributes.direction_id, one_of: [0, 1], description: Empty for most shuttles.}
      current_status: {type: text, from: attributes.current_status, description: How it stands to that stop.}
      current_stop_sequence: {type: integer, from: attributes.current_stop_sequence}
      # In or near New England.
      latitude: {type: float, from: attributes.latitude, min: 40, max: 45}
      longitude: {type: float, from: attributes.longitude, min: -75, max: -68}
      bearing: {type: float, from: attributes.bearing, description: Degrees clockwise from north.}
      speed: {type: float, from: attributes.speed, description: Metres a second. Most vehicles report none.}
      occupancy_status: {type: text, from: attributes.occupancy_status, optional: true}
      revenue: {type: text, from: attributes.revenue, optional: true}
      carriages: {type: json, from: attributes.carriages, optional: true, description: The label and occupancy of each car of a train.}

  statuses:
    description: The ways in which a vehicle has stood to its stop, such as STOPPED_AT.
    grain: One status.
    model: models/statuses.sql
    key: [status]
    surrogate: status_id
    columns: {status: text}

  vehicles_data:
    description: The latest published position of every vehicle ever seen. Columns are as in vehicles_data_history.
    grain: One vehicle.
    model: models/vehicles_data.sql
    key: [vehicle_id]
    latest_by: updated_at
    columns:
      vehicle_id: text
      updated_at: {type: timestamp, required: true}
      label: text
      route_id: {type: text, references: routes.route_id}
      trip_id: text
      # No reference, or each unknown stop would be reported twice.
      stop_id: text
      direction_id: {type: integer, references: directions.direction_id}
      status_id: {type: integer, references: statuses.status_id}
      current_stop_sequence: integer
      latitude: float
      longitude: float
      bearing: float
      speed: float
      occupancy_status: text
      revenue: text
      carriages: json

views:
  vehicle_history_flat:
    sql: models/vehicle_history_flat.sql
    description: Every position with its route, line, direction and stop spelt out, for export.
    grain: One row of vehicles_data_history.
  stale_vehicles:
    sql: models/stale_vehicles.sql
    description: Vehicles with no position in the last 10 minutes, those out of service included.
    grain: One vehicle.
    columns:
      minutes_silent: Whole minutes from updated_at to the time of the query.
  vehicles_in_transit:
    sql: models/vehicles_in_transit.sql
    description: Vehicles that are between stops, and reported in the last 10 minutes.
    grain: One vehicle.
    columns:
      status: IN_TRANSIT_TO or INCOMING_AT.
  time_at_stops:
    sql: models/time_at_stops.sql
    description: How long vehicles stood at stops.
    grain: One visit, which is an unbroken series of STOPPED_AT positions of one vehicle at one stop on one route.
    types: {first_seen_at: timestamp, last_seen_at: timestamp, left_by: timestamp}
    columns:
      seconds_stopped: From first_seen_at to last_seen_at, so the least that it stood. 0 if it was seen there once.
      left_by: The time of its next position. Empty if there is none within 15 minutes.
