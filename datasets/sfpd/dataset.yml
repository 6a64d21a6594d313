description: San Francisco Police Department incident reports since 2018, as a star schema. Data from DataSF.
schedule: "0 20 * * *"

sources:
  sfpd:
    type: python
    function: source.pull
    url: ${SFPD_URL:-https://data.sf.gov/resource/wg3w-h783}
    headers: {X-App-Token: "${SFPD_APP_TOKEN:-}"}
    settings: {page_rows: 10000}
    backfills: true
    timeout: 2m

tables:
  crimes:
    description: The source's rows, cleaned. To count incidents, use fact_incident.
    grain: One incident code on one report.
    from: sfpd
    expects:
      - row_id
      - incident_id
      - incident_number
      - incident_datetime
      - report_datetime
      - incident_code
      - incident_description
      - resolution
      - police_district
      # A download may be without these.
      - {name: report_type_code, optional: true}
      - {name: report_type_description, optional: true}
      # JSON leaves out empty fields, so a few rows may lack these altogether.
      - {name: cad_number, optional: true}
      - {name: filed_online, optional: true}
      - {name: incident_category, optional: true}
      - {name: incident_subcategory, optional: true}
      - {name: intersection, optional: true}
      - {name: cnn, optional: true}
      - {name: analysis_neighborhood, optional: true}
      - {name: supervisor_district, optional: true}
      - {name: latitude, optional: true}
      - {name: longitude, optional: true}
      - {name: point, optional: true}
    clean: clean.crimes
    write: mirror
    key: [row_id]
    indexes: [[report_datetime]]
    # It never blocks, because sealed reports must go even while nothing new arrives.
    freshness: {column: report_datetime, warn_after: 4d}
    checks:
      # Downloads have columns that are not kept, and DataSF adds more over the years.
      column_added: "off"
    columns:
      row_id: {type: text, description: The incident_id followed by the incident_code.}
      incident_id: {type: integer, required: true, description: The report.}
      incident_number: &case
        type: text
        required: true
        description: The case, which an initial report shares with its supplements.
      cad_number: &dispatch {type: text, description: "The dispatch call, if there was one."}
      incident_datetime: &happened {type: timestamp, required: true, description: "When it happened, in UTC."}
      incident_date: {type: date, description: In Pacific time.}
      incident_time_id: {type: integer, description: "The Pacific date and hour, as in dim_time."}
      report_datetime: &reported {type: timestamp, required: true, description: "When it was reported, in UTC."}
      report_date: {type: date, description: In Pacific time.}
      report_time_id: {type: integer, description: "The Pacific date and hour, as in dim_time."}
      report_type_code: &type_code
        type: text
        description: II is an initial report and IS a supplement. VI and VS are the same for vehicles.
      report_type_description: &type {type: text, description: Coplogic is the online reporting system.}
      filed_online: &online {type: boolean, required: true, description: Whether a member of the public filed it online.}
      incident_code: {type: text, required: true, description: Five digits.}
      incident_category: text
      incident_subcategory: text
      incident_description: {type: text, description: What the code stands for.}
      resolution: {type: text, description: As of this report. An update is a new report in the same case.}
      police_district: text
      place_key: {type: text, required: true, description: "A digest of the next six columns, as in dim_location."}
      intersection: text
      cnn: &cnn {type: text, description: The intersection's number in the city's street network.}
      analysis_neighborhood: text
      supervisor_district: integer
      latitude: &degrees {type: float, description: "Of a nearby intersection, and not of the incident itself."}
      longitude: *degrees

  dim_time:
    description: Pacific time, for both when an incident happened and when it was reported.
    grain: One local hour in which something happened or was reported.
    model: models/dim_time.sql
    key: [time_id]
    columns:
      time_id: {type: integer, description: "YYYYMMDDHH, so a year, month or day is a range of ids."}
      date: {type: date, required: true}
      year: {type: integer, required: true}
      month: {type: integer, required: true}
      day: {type: integer, required: true, description: Of the month.}
      weekday: {type: integer, required: true, description: 1 for Monday to 7 for Sunday.}
      weekday_name: {type: text, required: true}
      hour: {type: integer, required: true, description: 0 to 23.}

  dim_location:
    description: The intersections to which incidents are snapped, and "unknown".
    grain: One intersection as the source described it. If its coordinates or districts change, it gains a row.
    model: models/dim_location.sql
    key: [place_key]
    surrogate: location_id
    columns:
      place_key: {type: text, description: 'A digest of what the source says of the place, or "unknown".'}
      intersection: {type: text, required: true}
      cnn: *cnn
      neighborhood: {type: text, required: true}
      supervisor_district: integer
      latitude: *degrees
      longitude: *degrees

  dim_district:
    description: Police districts, "Out of SF" and "unknown".
    grain: One district.
    model: models/dim_district.sql
    key: [district]
    surrogate: district_id
    columns:
      district: text

  dim_resolution:
    description: How a report left its case, and "unknown".
    grain: One resolution.
    model: models/dim_resolution.sql
    key: [resolution]
    surrogate: resolution_id
    columns:
      resolution: text

  dim_category:
    description: Kinds of incident, and "unknown".
    grain: One subcategory of one category.
    model: models/dim_category.sql
    key: [category, subcategory]
    surrogate: category_id
    columns:
      category: text
      subcategory: text

  fact_incident:
    description: Incident reports, both initial ones and supplements.
    grain: One report.
    model: models/fact_incident.sql
    write: mirror
    per: incident_id
    key: [incident_id]
    indexes:
      - [incident_number]
      # Counts by any of these, filtered by time, need only an index.
      - [location_id, incident_time_id]
      - [district_id, incident_time_id]
      - [resolution_id, incident_time_id]
      # For the dashboard's map.
      - [incident_date, location_id]
    columns:
      incident_id: integer
      incident_number: *case
      cad_number: *dispatch
      report_type_code: *type_code
      report_type_description: *type
      filed_online: *online
      incident_datetime: *happened
      report_datetime: *reported
      incident_time_id: {type: integer, required: true, references: dim_time.time_id}
      report_time_id: {type: integer, required: true, references: dim_time.time_id}
      location_id: {type: integer, required: true, references: dim_location.location_id}
      district_id: {type: integer, required: true, references: dim_district.district_id}
      resolution_id: {type: integer, required: true, references: dim_resolution.resolution_id}
      incident_date: &local_date {type: date, required: true, description: "When it happened, in Pacific time."}

  incident_category:
    description: The bridge from reports to their kinds. A report can have several.
    grain: One subcategory on one report.
    model: models/incident_category.sql
    write: mirror
    per: incident_id
    key: [incident_id, category_id]
    indexes: [[category_id, incident_time_id, counts_for_category]]
    columns:
      incident_id: {type: integer, references: fact_incident.incident_id}
      category_id: {type: integer, references: dim_category.category_id}
      incident_time_id: {type: integer, required: true, description: "As in fact_incident, to spare a join."}
      incident_date: *local_date
      counts_for_category:
        type: boolean
        required: true
        description: True on one of a report's rows in each category. Counting those counts each report once.

  daily_counts:
    description: Reports counted by day, which keeps the dashboard quick. Always choose one facet.
    grain: One member of one facet on one day.
    model: models/daily_counts.sql
    write: mirror
    per: incident_date
    key: [facet, incident_date, member]
    columns:
      facet: {type: text, description: "hour, resolution, district, category or subcategory."}
      incident_date: *local_date
      member:
        type: integer
        description: The hour, resolution_id, district_id or category_id. A category is the sum of its category_ids.
      year: {type: integer, required: true}
      month: {type: integer, required: true}
      weekday: {type: integer, required: true, description: 1 for Monday to 7 for Sunday.}
      incidents: {type: integer, required: true}

views:
  cases:
    sql: models/cases.sql
    description: Each case through its supplements, with its current resolution and how long that took.
    grain: One incident_number.
    types: {first_reported_at: timestamp, last_reported_at: timestamp, resolved_at: timestamp}
    columns:
      supplements: How many of its reports are supplements. If all are, the initial report is not loaded.
        Empty if a report has no type.
      resolution: That of its latest report.
      resolved_at: The time of the report since which it has had that resolution. Empty while it is open.
      days_to_resolution: From first_reported_at to resolved_at.
  resolution_changes:
    sql: models/resolution_changes.sql
    description: Published reports whose own resolution the source has changed, as far back as history is kept.
    grain: One change to one report.
    types: {changed_at: timestamp}
    columns:
      changed_at: When the new resolution was loaded.
      previous_resolution: What the report said until then.
      resolution: What it said from then on.
  incident_codes:
    sql: models/incident_codes.sql
    description: What each incident code stands for.
    grain: One code, or one for each wording if the source has changed it.
    columns:
      incidents: How many reports carry it.
