title: MBTA vehicle positions
description: Where each MBTA vehicle is and has been, with the network it runs on. Data provided by MassDOT.
license: MassDOT-Developers-License-Agreement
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
      line_id: {type: text, from: id, description: &line_id "The service's id of the line, such as line-Red."}
      short_name:
        type: text
        from: attributes.short_name
        description: &line_short "The line's abbreviation, if it has one."
      long_name: {type: text, from: attributes.long_name, description: &line_name The line's full name.}
      color:
        type: text
        from: attributes.color
        description: &color "The background colour, as six hex digits without #."
      text_color:
        type: text
        from: attributes.text_color
        description: &text_color The colour of text on that background.
      sort_order:
        type: integer
        from: attributes.sort_order
        description: &sort_order "Its place in the MBTA's own lists, lowest first."

  source_routes:
    description: Routes as the service last gave them. Analysts want `routes`.
    grain: One route.
    from: routes
    key: [route_id]
    columns:
      route_id:
        type: text
        from: id
        description: &route_id "The service's id of the route, such as 1, 34E or Green-B."
      line_id:
        type: text
        from: relationships.line.data.id
        description: &route_line "The line that the route belongs to, if any."
      agency_id:
        type: text
        from: relationships.agency.data.id
        optional: true
        description: &agency_id Who runs the route.
      short_name:
        type: text
        from: attributes.short_name
        description: &route_short "What the route is called on signs, such as its bus number. Many routes have none."
      long_name: {type: text, from: attributes.long_name, description: &route_name The route's full name.}
      description:
        type: text
        from: attributes.description
        description: &service "The kind of service, such as Local Bus."
      fare_class:
        type: text
        from: attributes.fare_class
        description: &fare_class The group of fares that applies. The MBTA has changed these names over time.
      route_type:
        type: integer
        from: attributes.type
        description: &route_type "0 light rail, 1 subway, 2 commuter rail, 3 bus, 4 ferry."
      listed:
        type: boolean
        from: attributes.listed_route
        optional: true
        description: &listed Whether the MBTA shows it in lists of routes.
      color: {type: text, from: attributes.color, description: *color}
      text_color: {type: text, from: attributes.text_color, description: *text_color}
      sort_order: {type: integer, from: attributes.sort_order, description: *sort_order}
      direction_names: {type: json, from: attributes.direction_names, description: "A pair, by direction_id."}
      destinations: {type: json, from: attributes.direction_destinations, description: "A pair, by direction_id."}

  source_stops:
    description: Stops as the service last gave them. Analysts want `stops`.
    grain: One stop, platform, station, entrance or node.
    from: stops
    key: [stop_id]
    columns:
      stop_id:
        type: text
        from: id
        description: &stop_id The service's id of the stop. It is text even where it looks like a number.
      parent_station_id:
        type: text
        from: relationships.parent_station.data.id
        description: &parent "The station that the stop is a part of, if any."
      zone_id: {type: text, from: relationships.zone.data.id, description: &zone_id The fare zone.}
      name: {type: text, from: attributes.name, description: &stop_name "The stop's name, as riders know it."}
      description:
        type: text
        from: attributes.description
        description: &stop_description "More about the stop, if the name is not enough."
      location_type:
        type: integer
        from: attributes.location_type
        description: &location_type "0 stop or platform, 1 station, 2 entrance, 3 node in a station."
      vehicle_type:
        type: integer
        from: attributes.vehicle_type
        description: &vehicle_type "What calls there, numbered like route_type in routes."
      platform_code:
        type: text
        from: attributes.platform_code
        description: &platform_code "The platform's number or letter, if it has one."
      platform_name:
        type: text
        from: attributes.platform_name
        description: &platform_name "The platform's name, if it has one."
      wheelchair_boarding:
        type: integer
        from: attributes.wheelchair_boarding
        description: &wheelchair "0 unknown, 1 accessible, 2 not accessible."
      latitude:
        type: float
        from: attributes.latitude
        description: &stop_latitude "Of the stop, in degrees north. Empty for some nodes."
      longitude:
        type: float
        from: attributes.longitude
        description: &stop_longitude "Of the stop, in degrees east, so negative. Empty for some nodes."
      address: {type: text, from: attributes.address, description: &address "The postal address, if it has one."}
      municipality: {type: text, from: attributes.municipality, description: &municipality The city or town.}
      on_street: {type: text, from: attributes.on_street, description: &on_street The street that the stop is on.}
      at_street: {type: text, from: attributes.at_street, description: &at_street The cross street.}

  colors:
    description: The background and text colours of lines and routes.
    grain: One colour.
    model: models/colors.sql
    write: merge
    key: [color]
    surrogate: color_id
    columns:
      color_id: {type: integer, description: &number "A number that Lockgate gives, and that lasts."}
      color: {type: text, description: "Six hex digits in upper case, without #."}

  municipalities:
    description: The cities and towns that have a stop.
    grain: One municipality.
    model: models/municipalities.sql
    write: merge
    key: [municipality]
    surrogate: municipality_id
    columns:
      municipality_id: {type: integer, description: *number}
      municipality: {type: text, description: *municipality}

  streets:
    description: The streets that stops are on or at.
    grain: One street name, in whichever municipality.
    model: models/streets.sql
    write: merge
    key: [street]
    surrogate: street_id
    columns:
      street_id: {type: integer, description: *number}
      street: {type: text, description: "The street's name, as the service spells it."}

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
    columns:
      direction_name_id: {type: integer, description: *number}
      direction_name: {type: text, description: &direction_name "What the route calls the direction, such as Inbound."}

  destinations:
    description: The places that routes are signed for.
    grain: One destination.
    model: models/destinations.sql
    write: merge
    key: [destination]
    surrogate: destination_id
    columns:
      destination_id: {type: integer, description: *number}
      destination: {type: text, description: &destination Where the route goes in that direction.}

  lines:
    description: Groups of routes that riders know under one name.
    grain: One line.
    model: models/lines.sql
    key: [line_id]
    columns:
      line_id: {type: text, description: *line_id}
      short_name: {type: text, description: *line_short}
      long_name: {type: text, description: *line_name}
      color_id: {type: integer, references: colors.color_id, description: &color_id The background colour.}
      text_color_id:
        type: integer
        references: colors.color_id
        description: &text_color_id The colour of text on the background.
      sort_order: {type: integer, description: *sort_order}

  routes:
    description: Every route that the service has given, listed or not.
    grain: One route.
    model: models/routes.sql
    key: [route_id]
    columns:
      route_id: {type: text, description: *route_id}
      # Setting the route aside would take all its positions with it.
      line_id: {type: text, references: {to: lines.line_id, severity: warn}, description: *route_line}
      agency_id: {type: text, description: *agency_id}
      short_name: {type: text, description: *route_short}
      long_name: {type: text, description: *route_name}
      description: {type: text, description: *service}
      fare_class: {type: text, description: *fare_class}
      route_type: {type: integer, description: *route_type}
      listed: {type: boolean, description: *listed}
      color_id: {type: integer, references: colors.color_id, description: *color_id}
      text_color_id: {type: integer, references: colors.color_id, description: *text_color_id}
      sort_order: {type: integer, description: *sort_order}

  stops:
    description: Every stop that the service has given, with the stations and their parts.
    grain: One stop, platform, station, entrance or node.
    model: models/stops.sql
    key: [stop_id]
    columns:
      stop_id: {type: text, description: *stop_id}
      parent_station_id: {type: text, references: {to: stops.stop_id, severity: warn}, description: *parent}
      zone_id: {type: text, description: *zone_id}
      name: {type: text, description: *stop_name}
      description: {type: text, description: *stop_description}
      location_type: {type: integer, description: *location_type}
      vehicle_type: {type: integer, description: *vehicle_type}
      platform_code: {type: text, description: *platform_code}
      platform_name: {type: text, description: *platform_name}
      wheelchair_boarding: {type: integer, description: *wheelchair}
      latitude: {type: float, description: *stop_latitude}
      longitude: {type: float, description: *stop_longitude}
      address: {type: text, description: *address}
      municipality_id: {type: integer, references: municipalities.municipality_id, description: *municipality}
      on_street_id: {type: integer, references: streets.street_id, description: *on_street}
      at_street_id: {type: integer, references: streets.street_id, description: *at_street}

  direction_names_routes:
    description: What each route calls each of its directions.
    grain: One direction of one route.
    model: models/direction_names_routes.sql
    key: [route_id, direction_id]
    columns:
      route_id: {type: text, references: routes.route_id, description: *route_id}
      direction_id:
        type: integer
        references: directions.direction_id
        description: &direction 0 or 1. What it means depends on the route.
      direction_name_id:
        type: integer
        references: direction_names.direction_name_id
        description: What the route calls the direction. Empty if it gives no name.

  destinations_routes:
    description: Where each route goes in each of its directions.
    grain: One direction of one route.
    model: models/destinations_routes.sql
    key: [route_id, direction_id]
    columns:
      route_id: {type: text, references: routes.route_id, description: *route_id}
      direction_id: {type: integer, references: directions.direction_id, description: *direction}
      destination_id:
        type: integer
        references: destinations.destination_id
        description: Where the route goes in that direction. Empty if it does not say.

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
      vehicle_id: {type: text, from: id, description: &vehicle_id The service's id of the vehicle.}
      updated_at:
        type: timestamp
        from: attributes.updated_at
        description: &updated_at "When the vehicle reported, in UTC."
      label: {type: text, from: attributes.label, description: &label The number that riders see.}
      route_id:
        type: text
        from: relationships.route.data.id
        references: routes.route_id
        description: &running The route that the vehicle is running on.
      trip_id:
        type: text
        from: relationships.trip.data.id
        description: &trip_id The trip that it is making. Trips are not loaded.
      stop_id:
        type: text
        from: relationships.stop.data.id
        references: {to: stops.stop_id, severity: warn}
        description: &next_stop The stop that it is at or heading for.
      direction_id:
        type: integer
        from: attributes.direction_id
        one_of: [0, 1]
        description: &heading "Its direction on the route, 0 or 1. Empty for most shuttles."
      current_status:
        type: text
        from: attributes.current_status
        description: &status "How it stands to its stop: INCOMING_AT, STOPPED_AT or IN_TRANSIT_TO."
      current_stop_sequence:
        type: integer
        from: attributes.current_stop_sequence
        description: &sequence That stop's place in the trip.
      # In or near New England.
      latitude:
        type: float
        from: attributes.latitude
        min: 40
        max: 45
        description: &latitude "Of the vehicle, in degrees north."
      longitude:
        type: float
        from: attributes.longitude
        min: -75
        max: -68
        description: &longitude "Of the vehicle, in degrees east, so negative."
      bearing: {type: float, from: attributes.bearing, description: &bearing Degrees clockwise from north.}
      speed: {type: float, from: attributes.speed, description: &speed Metres a second. Most vehicles report none.}
      occupancy_status:
        type: text
        from: attributes.occupancy_status
        optional: true
        description: &occupancy "How crowded it is, such as MANY_SEATS_AVAILABLE or FULL. Often empty."
      revenue:
        type: text
        from: attributes.revenue
        optional: true
        description: &revenue "REVENUE if it carries passengers, and otherwise NON_REVENUE."
      carriages:
        type: json
        from: attributes.carriages
        optional: true
        description: &carriages The label and occupancy of each car of a train.

  statuses:
    description: The ways in which a vehicle has stood to its stop, such as STOPPED_AT.
    grain: One status.
    model: models/statuses.sql
    key: [status]
    surrogate: status_id
    columns:
      status_id: {type: integer, description: *number}
      status: {type: text, description: *status}

  vehicles_data:
    description: The latest published position of every vehicle ever seen.
    grain: One vehicle.
    model: models/vehicles_data.sql
    key: [vehicle_id]
    latest_by: updated_at
    columns:
      vehicle_id: {type: text, description: *vehicle_id}
      updated_at: {type: timestamp, required: true, description: *updated_at}
      label: {type: text, description: *label}
      route_id: {type: text, references: routes.route_id, description: *running}
      trip_id: {type: text, description: *trip_id}
      # No reference, or each unknown stop would be reported twice.
      stop_id: {type: text, description: *next_stop}
      direction_id: {type: integer, references: directions.direction_id, description: *heading}
      status_id: {type: integer, references: statuses.status_id, description: *status}
      current_stop_sequence: {type: integer, description: *sequence}
      latitude: {type: float, description: *latitude}
      longitude: {type: float, description: *longitude}
      bearing: {type: float, description: *bearing}
      speed: {type: float, description: *speed}
      occupancy_status: {type: text, description: *occupancy}
      revenue: {type: text, description: *revenue}
      carriages: {type: json, description: *carriages}

views:
  vehicle_history_flat:
    sql: models/vehicle_history_flat.sql
    description: Every position with its route, line, direction and stop spelt out, for export.
    grain: One row of vehicles_data_history.
    columns:
      vehicle_id: *vehicle_id
      updated_at: *updated_at
      label: *label
      latitude: *latitude
      longitude: *longitude
      bearing: *bearing
      speed: *speed
      current_status: *status
      current_stop_sequence: *sequence
      occupancy_status: *occupancy
      revenue: *revenue
      trip_id: *trip_id
      route_id: *running
      route_short_name: *route_short
      route_long_name: *route_name
      route_description: *service
      route_type: *route_type
      fare_class: *fare_class
      route_color: "The route's colour, as six hex digits."
      route_text_color: The colour of text on the route's colour.
      line_id: *route_line
      line_name: *line_name
      line_color: "The line's colour, as six hex digits."
      direction_id: *heading
      direction_name: *direction_name
      destination: *destination
      stop_id: *next_stop
      stop_name: *stop_name
      platform_name: *platform_name
      parent_station_id: *parent
      stop_latitude: *stop_latitude
      stop_longitude: *stop_longitude
      municipality: *municipality
      on_street: *on_street
      at_street: *at_street
  stale_vehicles:
    sql: models/stale_vehicles.sql
    description: Vehicles with no position in the last 10 minutes, those out of service included.
    grain: One vehicle.
    columns:
      vehicle_id: *vehicle_id
      label: *label
      updated_at: *updated_at
      route_id: *running
      stop_id: *next_stop
      stop_name: *stop_name
      latitude: *latitude
      longitude: *longitude
      minutes_silent: Whole minutes from updated_at to the time of the query.
  vehicles_in_transit:
    sql: models/vehicles_in_transit.sql
    description: Vehicles that are between stops, and reported in the last 10 minutes.
    grain: One vehicle.
    columns:
      vehicle_id: *vehicle_id
      label: *label
      updated_at: *updated_at
      route_id: *running
      direction_id: *heading
      destination: *destination
      next_stop_id: *next_stop
      next_stop_name: *stop_name
      latitude: *latitude
      longitude: *longitude
      bearing: *bearing
      speed: *speed
      status: IN_TRANSIT_TO or INCOMING_AT.
  time_at_stops:
    sql: models/time_at_stops.sql
    description: How long vehicles stood at stops.
    grain: One visit, which is an unbroken series of STOPPED_AT positions of one vehicle at one stop on one route.
    types: {first_seen_at: timestamp, last_seen_at: timestamp, left_by: timestamp}
    columns:
      vehicle_id: *vehicle_id
      route_id: *running
      stop_id: *stop_id
      stop_name: *stop_name
      first_seen_at: "Its first position at the stop, in UTC."
      last_seen_at: "Its last position at the stop, in UTC."
      positions: How many times it was seen there.
      seconds_stopped: From first_seen_at to last_seen_at, so the least that it stood. 0 if it was seen there once.
      left_by: The time of its next position. Empty if there is none within 15 minutes.
