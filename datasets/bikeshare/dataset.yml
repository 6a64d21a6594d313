description: The stations of a docked bike-share system, and how their bikes and docks change, from its GBFS feeds.
schedule: "* * * * *"

sources:
  stations:
    type: python
    function: source.stations
    url: &discovery "${GBFS_URL:-https://gbfs.capitalbikeshare.com/gbfs/2.3/gbfs.json}"
    every: 12h
  status:
    type: python
    function: source.status
    url: *discovery
    live: true

checks:
  # Operators add fields of their own at will, and GBFS tells clients to ignore them.
  column_added: "off"
  # A station or region is never deleted, so an empty feed loses nothing.
  empty_pull: warn

tables:
  system_regions:
    description: The districts that the operator divides the system into. Empty if it publishes none.
    grain: One region that the feed has ever listed.
    from: stations.system_regions
    expects:
      - region_id
      - {name: name, optional: true}
      - {name: region_name, optional: true}
    clean: clean.regions
    write: merge
    key: [region_id]
    retain: forever
    columns:
      region_id: text
      name: {type: text, required: true}
      row_modified_tstmp: &modified_at {type: timestamp, stamp: time, description: When the row was last written.}
      load_id: &load {type: integer, stamp: version, description: The load that last wrote it. See load_metadata.}
      transtype: &transtype {type: text, stamp: operation, description: "I if that load inserted it, U if it updated it."}
      modified_by: &modified_by {type: text, stamp: user, description: The user who ran that load.}

  station_information:
    description: Where stations are and what they offer. Earlier values are in station_history.
    grain: One station id that the feed has ever listed.
    from: stations.station_information
    expects:
      - station_id
      - name
      - lat
      - lon
      - {name: short_name, optional: true}
      - {name: external_id, optional: true}
      - {name: address, optional: true}
      - {name: capacity, optional: true}
      - {name: region_id, optional: true}
      - {name: rental_methods, optional: true}
      - {name: eightd_has_key_dispenser, optional: true}
    clean: clean.stations
    write: merge
    key: [station_id]
    # Stations change rarely, and an old status is read beside the station as it was then.
    retain: forever
    columns:
      station_id: text
      name: {type: text, required: true, description: Not unique.}
      short_name: {type: text, description: The operator's public code. It can outlast a change of station_id.}
      external_id: {type: text, description: A second id that some operators give.}
      lat: {type: float, required: true, min: -90, max: 90, description: Degrees north.}
      lon: {type: float, required: true, min: -180, max: 180, description: Degrees east.}
      address: text
      capacity: {type: integer, description: Docks installed. Bikes and free docks often do not add up to it.}
      region_id: {type: text, references: {to: system_regions.region_id, severity: warn}}
      rental_methods: {type: text, description: "Ways to pay, sorted and in lower case, such as creditcard,key."}
      eightd_has_key_dispenser: {type: boolean, description: Whether the kiosk can hand out members' keys.}
      row_modified_tstmp: *modified_at
      load_id: *load
      transtype: *transtype
      modified_by: *modified_by

  station_status:
    description: Bikes and docks over time. A row holds until the station's next one.
    grain: One station at a poll that found one of its counts or flags changed.
    from: status.station_status
    expects:
      - station_id
      - last_updated
      - is_installed
      - is_renting
      - is_returning
      - {name: last_reported, optional: true}
      - {name: num_bikes_available, optional: true}
      - {name: num_bikes_disabled, optional: true}
      - {name: num_vehicles_available, optional: true}
      - {name: num_vehicles_disabled, optional: true}
      - {name: num_docks_available, optional: true}
      - {name: num_docks_disabled, optional: true}
      - {name: num_ebikes_available, optional: true}
      - {name: num_bikes_available_types, optional: true}
      - {name: vehicle_types_available, optional: true}
      - {name: ebike_type_ids, optional: true}
    clean: clean.status
    write: append
    key: [station_id, last_updated]
    surrogate: status_id
    only_changes: {entity: station_id, order_by: last_updated, ignore: [last_reported]}
    freshness: {column: last_updated, warn_after: 15m, block_after: 3h}
    checks:
      # New stations wait in quarantine for the next station pull, and at night they may be all that changes.
      quarantine_limit: {rows: 100, share: 0.5}
    columns:
      status_id: {type: integer, description: Numbers the rows in the order of loading.}
      station_id: {type: text, references: station_information.station_id}
      last_updated: {type: timestamp, description: The feed's time at the first poll that showed this state.}
      num_bikes_available: {type: integer, required: true, min: 0, description: "Vehicles for rent, e-bikes included."}
      num_ebikes_available: {type: integer, min: 0, description: Empty if the feed does not tell.}
      num_bikes_disabled: {type: integer, min: 0}
      num_docks_available: {type: integer, min: 0, description: Empty where docking is unlimited.}
      num_docks_disabled: {type: integer, min: 0}
      is_installed: {type: boolean, required: true}
      is_renting: {type: boolean, required: true}
      is_returning: {type: boolean, required: true}
      last_reported: {type: timestamp, description: "When the station had last called in, as of that poll."}

  listed_stations:
    description: The stations that the status feed lists now.
    grain: One station id of the newest poll.
    from: status.station_status
    write: mirror
    key: [station_id]
    checks:
      # Feeds shrink for days or a season, and nothing of a station's history goes with it.
      deletion_limit: warn
    columns:
      station_id: text

views:
  current_station_status:
    sql: models/current_station_status.sql
    description: The latest state of each known station that the feed still lists, with its name and place.
    grain: One station.
    columns:
      changed_at: The feed's time when this state was first seen.
  station_history:
    sql: models/station_history.sql
    description: Each station's name, place and capacity over time.
    grain: One version of one station.
    types: {valid_from: timestamp, valid_to: timestamp}
    columns:
      valid_from: When these values were first loaded.
      valid_to: When the next ones were. Empty while these are current.
      load_id: The load that wrote them. See load_metadata.
  load_metadata:
    sql: models/load_metadata.sql
    description: When each load ran, who ran it and what it wrote. A run that changes nothing is no load.
    grain: One version of the dataset.
    columns:
      load_id: The version, as in the load_id of stations and regions, and the _version of every row.
      kind: load, rollback or erasure.
