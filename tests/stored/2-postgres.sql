SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA shop;
CREATE SCHEMA shop_staging;
CREATE FUNCTION shop._guard_refuse() RETURNS trigger
    LANGUAGE plpgsql
    AS $$BEGIN RAISE EXCEPTION '% is append-only', TG_TABLE_NAME; END$$;
CREATE FUNCTION shop._watch_mark() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$BEGIN IF TG_TABLE_SCHEMA = 'shop' THEN INSERT INTO "shop"."_state" AS s VALUES ('edited ' || TG_TABLE_NAME, pg_current_xact_id()) ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE s.value <> excluded.value; END IF; RETURN NULL; END$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE shop._before_3_people (
    id bigint,
    name text,
    note text,
    _version bigint,
    _until bigint
);
CREATE TABLE shop._changelog (
    number bigint NOT NULL,
    entry text
);
CREATE TABLE shop._changes (
    table_name text NOT NULL,
    version bigint NOT NULL,
    inserted bigint,
    updated bigint,
    deleted bigint,
    quarantined bigint
);
CREATE TABLE shop._corrected_rows (
    entry text NOT NULL,
    table_name text,
    row_key text,
    reasons text,
    causes jsonb,
    cleaned jsonb,
    record text,
    place text,
    corrections text,
    fate text,
    _version bigint
);
CREATE TABLE shop._corrections (
    number bigint NOT NULL,
    table_name text,
    action text,
    row_match jsonb,
    column_name text,
    wrong_value text,
    new_value text,
    rule text,
    unsafe_columns jsonb,
    corrected_by text,
    corrected_at timestamp with time zone,
    note text,
    _version bigint
);
CREATE TABLE shop._dictionary (
    table_name text NOT NULL,
    column_name text NOT NULL,
    type text,
    description text,
    grain text,
    is_key boolean,
    required boolean,
    sensitive boolean,
    refers_to text
);
CREATE TABLE shop._files (
    number bigint NOT NULL,
    previous bigint,
    source text,
    load bigint,
    name text,
    digest text,
    mark text,
    inode bigint,
    modified double precision,
    size bigint,
    gone boolean
);
CREATE TABLE shop._history__corrected_rows (
    entry text,
    table_name text,
    row_key text,
    reasons text,
    causes jsonb,
    cleaned jsonb,
    record text,
    place text,
    corrections text,
    fate text,
    _until bigint,
    _version bigint
);
CREATE TABLE shop._history__corrections (
    number bigint,
    table_name text,
    action text,
    row_match jsonb,
    column_name text,
    wrong_value text,
    new_value text,
    rule text,
    unsafe_columns jsonb,
    corrected_by text,
    corrected_at timestamp with time zone,
    note text,
    _until bigint,
    _version bigint
);
CREATE TABLE shop._history__quarantine (
    entry text,
    table_name text,
    row_key text,
    reasons text,
    causes jsonb,
    cleaned jsonb,
    record text,
    place text,
    _until bigint,
    _version bigint
);
CREATE TABLE shop._history_people (
    id bigint,
    name text,
    _until bigint,
    _version bigint
);
CREATE TABLE shop._history_visits (
    number bigint,
    at timestamp with time zone,
    person bigint,
    _until bigint,
    _version bigint
);
CREATE TABLE shop._lockgate_objects (
    kind text NOT NULL,
    name text NOT NULL
);
CREATE TABLE shop._profiles (
    table_name text NOT NULL,
    version bigint NOT NULL,
    figures text,
    norm text
);
CREATE TABLE shop._progress (
    version bigint NOT NULL,
    progress text
);
CREATE TABLE shop._quarantine (
    entry text NOT NULL,
    table_name text,
    row_key text,
    reasons text,
    causes jsonb,
    cleaned jsonb,
    record text,
    place text,
    _version bigint
);
CREATE TABLE shop._real_times (
    version bigint NOT NULL,
    promoted_at timestamp with time zone
);
CREATE TABLE shop._state (
    name text NOT NULL,
    value text
);
CREATE TABLE shop._versions (
    version bigint NOT NULL,
    run bigint,
    promoted_at timestamp with time zone,
    promoted_by text,
    kind text,
    approved_by text,
    note text
);
CREATE TABLE shop.people (
    id bigint NOT NULL,
    name text,
    _version bigint
);
CREATE TABLE shop.visits (
    number bigint,
    at timestamp with time zone NOT NULL,
    person bigint,
    _version bigint
);
COMMENT ON COLUMN shop.visits.person IS 'Refers to people.id.';
CREATE TABLE shop_staging._lockgate_objects (
    kind text NOT NULL,
    name text NOT NULL
);
CREATE TABLE shop_staging.checks (
    run bigint NOT NULL,
    "position" bigint NOT NULL,
    table_name text,
    check_name text,
    subject text,
    checked bigint,
    failed bigint,
    result text
);
CREATE TABLE shop_staging.notes (
    name text NOT NULL,
    value text
);
CREATE TABLE shop_staging.pulls (
    table_name text NOT NULL,
    coverage text NOT NULL,
    run bigint NOT NULL,
    row_count bigint,
    null_rates jsonb
);
CREATE TABLE shop_staging.runs (
    run bigint NOT NULL,
    started timestamp with time zone,
    outcome text,
    seal text,
    record text,
    recorded_at timestamp with time zone
);
CREATE TABLE shop_staging.saved_pulls (
    source text NOT NULL,
    number bigint NOT NULL,
    state text,
    digest text,
    content text,
    file text
);
INSERT INTO shop._before_3_people VALUES (1, 'first', 'kept', 1, 2);
INSERT INTO shop._before_3_people VALUES (1, 'second', 'kept', 2, 3);
INSERT INTO shop._changelog VALUES (1, '{"dataset":"shop","first_version":1,"version":1,"run":1,"at":"2025-01-01T00:00:00Z","since":null,"summary":{"kind":"load","tables":{"people":{"read":2,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":1,"deleted":0},"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"columns":{},"restored":null,"quarantined":{"people":{"name is missing":1}},"resolved":{},"before":{"cells":0,"empty_cells":0,"rows":0,"quarantined":0},"after":{"cells":5,"empty_cells":0,"rows":2,"quarantined":1},"notes":[],"warnings":[],"topics":[],"decision":null}}');
INSERT INTO shop._changelog VALUES (2, '{"dataset":"shop","first_version":2,"version":2,"run":2,"at":"2025-01-02T00:00:00Z","since":null,"summary":{"kind":"load","tables":{"people":{"read":2,"inserted":0,"updated":1,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":1,"deleted":0},"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"columns":{"people":{"name":1}},"restored":null,"quarantined":{},"resolved":{},"before":{"cells":5,"empty_cells":0,"rows":2,"quarantined":1},"after":{"cells":7,"empty_cells":0,"rows":3,"quarantined":1},"notes":[],"warnings":[],"topics":[],"decision":null}}');
INSERT INTO shop._changelog VALUES (3, '{"dataset":"shop","first_version":3,"version":3,"run":3,"at":"2025-01-03T00:00:00Z","since":null,"summary":{"kind":"load","tables":{"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"columns":{},"restored":null,"quarantined":{},"resolved":{},"before":{"cells":7,"empty_cells":0,"rows":3,"quarantined":1},"after":{"cells":8,"empty_cells":0,"rows":4,"quarantined":1},"notes":["In people, note is dropped.","Held: people: The contract changes: note is dropped."],"warnings":[],"topics":[],"decision":{"by":"steward","at":"2027-01-02T00:11:17Z","note":"No notes."}}}');
INSERT INTO shop._changes VALUES ('people', 1, 1, 0, 0, 1);
INSERT INTO shop._changes VALUES ('visits', 1, 1, 0, 0, 0);
INSERT INTO shop._changes VALUES ('people', 2, 0, 1, 0, 0);
INSERT INTO shop._changes VALUES ('visits', 2, 1, 0, 0, 0);
INSERT INTO shop._changes VALUES ('visits', 3, 1, 0, 0, 0);
INSERT INTO shop._dictionary VALUES ('people', '', 'table', '', '', false, false, false, '');
INSERT INTO shop._dictionary VALUES ('people', 'id', 'integer', '', '', true, true, false, '');
INSERT INTO shop._dictionary VALUES ('people', 'name', 'text', '', '', false, true, false, '');
INSERT INTO shop._dictionary VALUES ('visits', '', 'table', '', '', false, false, false, '');
INSERT INTO shop._dictionary VALUES ('visits', 'number', 'integer', '', '', false, false, false, '');
INSERT INTO shop._dictionary VALUES ('visits', 'at', 'timestamp', '', '', true, true, false, '');
INSERT INTO shop._dictionary VALUES ('visits', 'person', 'integer', '', '', false, false, false, 'people.id');
INSERT INTO shop._history__quarantine VALUES ('40e6ffcf6658a90874519627e5297200', 'people', '[2]', 'name is missing', '[{"check": "required", "column": "name", "problem": "is missing"}]', '{"id": 2, "name": null, "note": null}', '{"id":"2","note":""}', NULL, 3, 1);
INSERT INTO shop._lockgate_objects VALUES ('table', '_lockgate_objects');
INSERT INTO shop._lockgate_objects VALUES ('table', '_state');
INSERT INTO shop._lockgate_objects VALUES ('table', '_versions');
INSERT INTO shop._lockgate_objects VALUES ('table', '_changes');
INSERT INTO shop._lockgate_objects VALUES ('table', '_changelog');
INSERT INTO shop._lockgate_objects VALUES ('table', '_progress');
INSERT INTO shop._lockgate_objects VALUES ('table', '_real_times');
INSERT INTO shop._lockgate_objects VALUES ('table', '_files');
INSERT INTO shop._lockgate_objects VALUES ('table', '_profiles');
INSERT INTO shop._lockgate_objects VALUES ('table', '_dictionary');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_7065706503e93b39');
INSERT INTO shop._lockgate_objects VALUES ('table', '_quarantine');
INSERT INTO shop._lockgate_objects VALUES ('index', '_key__quarantine');
INSERT INTO shop._lockgate_objects VALUES ('table', '_history__quarantine');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_f80954e772ce4f0c');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_9cac20026ded930a');
INSERT INTO shop._lockgate_objects VALUES ('table', '_corrections');
INSERT INTO shop._lockgate_objects VALUES ('index', '_key__corrections');
INSERT INTO shop._lockgate_objects VALUES ('table', '_history__corrections');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_e827f879b6ba8e88');
INSERT INTO shop._lockgate_objects VALUES ('table', '_corrected_rows');
INSERT INTO shop._lockgate_objects VALUES ('index', '_key__corrected_rows');
INSERT INTO shop._lockgate_objects VALUES ('table', '_history__corrected_rows');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_c9cc3e11e61276ef');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_5ad3f3eb7f900f40');
INSERT INTO shop._lockgate_objects VALUES ('table', 'people');
INSERT INTO shop._lockgate_objects VALUES ('index', '_key_people');
INSERT INTO shop._lockgate_objects VALUES ('table', '_history_people');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_41efb54f587c2605');
INSERT INTO shop._lockgate_objects VALUES ('table', 'visits');
INSERT INTO shop._lockgate_objects VALUES ('index', '_key_visits');
INSERT INTO shop._lockgate_objects VALUES ('table', '_history_visits');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_098c4024c84f8c66');
INSERT INTO shop._lockgate_objects VALUES ('function', '_watch_mark');
INSERT INTO shop._lockgate_objects VALUES ('trigger', '_watch_rows_ on people');
INSERT INTO shop._lockgate_objects VALUES ('trigger', '_watch_truncate_ on people');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_29d0741d31dff259');
INSERT INTO shop._lockgate_objects VALUES ('index', '_index_32269b216eb5759d');
INSERT INTO shop._lockgate_objects VALUES ('function', '_guard_refuse');
INSERT INTO shop._lockgate_objects VALUES ('trigger', '_guard_ on visits');
INSERT INTO shop._lockgate_objects VALUES ('trigger', '_watch_rows_ on visits');
INSERT INTO shop._lockgate_objects VALUES ('trigger', '_watch_truncate_ on visits');
INSERT INTO shop._lockgate_objects VALUES ('table', '_before_3_people');
INSERT INTO shop._profiles VALUES ('visits', 1, '{"figures":{"at":{"rows":1,"empty":0.0,"distinct":1},"person":{"rows":1,"empty":0.0,"distinct":1,"low":1.0,"median":1.0,"high":1.0}}}', '{"columns":{"at":{"type":"timestamp","definition":"5cdc0d40dcc4","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"midnight":[1.0,1.0,0.7702],"from 0":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"ranges":{"first":[20080.0,20080.0],"last":[20090.0,20090.0],"span":[0.0,0.0],"latest":[20080.0,20080.0]}},"person":{"type":"integer","definition":"1fcf26b59706","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"positive":[1.0,1.0,0.7702],"whole":[1.0,1.0,0.7702],"coarse":[1.0,1.0,0.7702],"cents":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[1.0,1.0],"middle":[1.0,1.0],"large":[1.0,1.0],"largest":[1.0,1.0],"spread":[0.0,0.0],"median":[1.0,1.0],"low":[1.0,1.0],"high":[1.0,1.0],"latest":[1.0,1.0]}}},"new_rows":{"pulls":1,"rows":1},"sizes":{"partial":[1]},"edited_in":1,"admission":{"at":["4ff8e0524c86"],"person":["4ff8e0524c86"]}}');
INSERT INTO shop._profiles VALUES ('visits', 2, '{"figures":{"at":{"rows":1,"empty":0.0,"distinct":1},"person":{"rows":1,"empty":0.0,"distinct":1,"low":1.0,"median":1.0,"high":1.0}}}', '{"columns":{"at":{"type":"timestamp","definition":"5cdc0d40dcc4","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"midnight":[1.0,1.0,0.7702],"from 0":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"ranges":{"first":[20080.0,20080.0],"last":[20090.0,20090.0],"span":[0.0,0.0],"latest":[20080.0,20080.0]}},"person":{"type":"integer","definition":"1fcf26b59706","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"positive":[1.0,1.0,0.7702],"whole":[1.0,1.0,0.7702],"coarse":[1.0,1.0,0.7702],"cents":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[1.0,1.0],"middle":[1.0,1.0],"large":[1.0,1.0],"largest":[1.0,1.0],"spread":[0.0,0.0],"median":[1.0,1.0],"low":[1.0,1.0],"high":[1.0,1.0],"latest":[1.0,1.0]}}},"new_rows":{"pulls":2,"rows":2},"sizes":{"partial":[1,1]},"edited_in":1,"admission":{"at":["4ff8e0524c86"],"person":["4ff8e0524c86"]}}');
INSERT INTO shop._profiles VALUES ('people', 1, '{"figures":{"id":{"rows":1,"empty":0.0,"distinct":1,"low":1.0,"median":1.0,"high":1.0},"name":{"rows":1,"empty":0.0,"distinct":1},"note":{"rows":1,"empty":0.0,"distinct":1}}}', '{"columns":{"id":{"type":"integer","definition":"243a090958ff","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"positive":[1.0,1.0,0.7702],"whole":[1.0,1.0,0.7702],"coarse":[1.0,1.0,0.7702],"cents":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[1.0,1.0],"middle":[1.0,1.0],"large":[1.0,1.0],"largest":[1.0,1.0],"spread":[0.0,0.0],"median":[1.0,1.0],"low":[1.0,1.0],"high":[1.0,1.0],"latest":[1.0,1.0]}},"name":{"type":"text","definition":"ed99773a284c","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"lower":[1.0,1.0,0.7702],"small start":[1.0,1.0,0.7702],"unspaced":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"unknown":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702],"longest":[1.0,1.0,0.7702]}},"outlines":{"pulls":1,"rows":1,"shares":{"a":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[5.0,5.0],"middle":[5.0,5.0],"large":[5.0,5.0],"largest":[5.0,5.0],"spread":[0.0,0.0],"median":[5.0,5.0],"low":[5.0,5.0],"high":[5.0,5.0]}}},"new_rows":{"pulls":1,"rows":1},"sizes":{"complete":[2]},"edited_in":1,"admission":{"id":["4ff8e0524c86"],"name":["368b61c39be7"],"note":["4ff8e0524c86"]}}');
INSERT INTO shop._profiles VALUES ('people', 2, '{"figures":{"id":{"rows":1,"empty":0.0,"distinct":1,"low":1.0,"median":1.0,"high":1.0},"name":{"rows":1,"empty":0.0,"distinct":1},"note":{"rows":1,"empty":0.0,"distinct":1}}}', '{"columns":{"id":{"type":"integer","definition":"243a090958ff","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"positive":[1.0,1.0,0.7702],"whole":[1.0,1.0,0.7702],"coarse":[1.0,1.0,0.7702],"cents":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[1.0,1.0],"middle":[1.0,1.0],"large":[1.0,1.0],"largest":[1.0,1.0],"spread":[0.0,0.0],"median":[1.0,1.0],"low":[1.0,1.0],"high":[1.0,1.0],"latest":[1.0,1.0]}},"name":{"type":"text","definition":"ed99773a284c","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"lower":[1.0,1.0,0.7702],"small start":[1.0,1.0,0.7702],"unspaced":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"unknown":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702],"longest":[1.0,1.0,0.7702]}},"outlines":{"pulls":1,"rows":1,"shares":{"a":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[5.0,5.0],"middle":[5.0,5.0],"large":[5.0,5.0],"largest":[5.0,5.0],"spread":[0.0,0.0],"median":[5.0,5.0],"low":[5.0,5.0],"high":[5.0,5.0]}}},"new_rows":{"pulls":1,"rows":1},"sizes":{"complete":[2,2]},"edited_in":1,"admission":{"id":["4ff8e0524c86"],"name":["368b61c39be7"],"note":["4ff8e0524c86"]}}');
INSERT INTO shop._profiles VALUES ('visits', 3, '{"figures":{"at":{"rows":1,"empty":0.0,"distinct":1},"person":{"rows":1,"empty":0.0,"distinct":1,"low":1.0,"median":1.0,"high":1.0}}}', '{"columns":{"at":{"type":"timestamp","definition":"5cdc0d40dcc4","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"midnight":[1.0,1.0,0.7702],"from 0":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"ranges":{"first":[20080.0,20080.0],"last":[20090.0,20090.0],"span":[0.0,0.0],"latest":[20080.0,20080.0]}},"person":{"type":"integer","definition":"1fcf26b59706","presence":{"pulls":1,"rows":1},"traits":{"pulls":1,"rows":1,"shares":{"positive":[1.0,1.0,0.7702],"whole":[1.0,1.0,0.7702],"coarse":[1.0,1.0,0.7702],"cents":[1.0,1.0,0.7702],"heaped":[1.0,1.0,0.7702],"commonest":[1.0,1.0,0.7702]}},"labels":{"pulls":1,"rows":1},"ranges":{"small":[1.0,1.0],"middle":[1.0,1.0],"large":[1.0,1.0],"largest":[1.0,1.0],"spread":[0.0,0.0],"median":[1.0,1.0],"low":[1.0,1.0],"high":[1.0,1.0],"latest":[1.0,1.0]}}},"new_rows":{"pulls":3,"rows":3},"sizes":{"partial":[1,1,1]},"edited_in":1,"admission":{"at":["4ff8e0524c86"],"person":["4ff8e0524c86"]}}');
INSERT INTO shop._progress VALUES (1, '{"sources":{"feed":{"cursor":{},"validator":{},"settings":"b50ba66ea4ae782e7dca5fa5711791e2","definitions":"41ab3f64aa3d501ab7e1fd13cb166874","pulled_at":"2025-01-01T00:00:00Z","wait":null,"more":false,"streams":[],"saved_through":1,"last_file":null,"new_files":[]},"db":{"cursor":{},"validator":["4d5d1affc61dcc4190753942190bd4278b4e8df4a3cc87b985ee74496269dd67"],"settings":"c7e3b5c9a26e53c0236d3a370865e328","definitions":"41ab3f64aa3d501ab7e1fd13cb166874","pulled_at":"2025-01-01T00:00:00Z","wait":null,"more":false,"streams":["people"],"saved_through":0,"last_file":null,"new_files":[]}},"tables":{"people":{"definition":"95b8370f110c441e068a5fa92d156ceb","rules":"323dd25b38a375cea55e172d8e6eb232","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{"id":"other","name":"other","note":"other"},"changed_at":"2025-01-01T00:00:00Z","newest":{},"rows":1,"nulls":{"id":0,"name":0,"note":0},"quarantined":1},"visits":{"definition":"033156b6c153bb9a284c32caf5ed10cb","rules":"038bdc0abe89c1efa773630cea29b8e8","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{},"changed_at":"2025-01-01T00:00:00Z","newest":{},"rows":1,"nulls":{"at":0,"person":0},"quarantined":0}}}');
INSERT INTO shop._progress VALUES (2, '{"sources":{"feed":{"cursor":{},"validator":{},"settings":"b50ba66ea4ae782e7dca5fa5711791e2","definitions":"41ab3f64aa3d501ab7e1fd13cb166874","pulled_at":"2025-01-02T00:00:00Z","wait":null,"more":false,"streams":[],"saved_through":2,"last_file":null,"new_files":[]},"db":{"cursor":{},"validator":["3099e7f24067f76c21ed2a6b92d5742083897fc9451d3c2120c08046321f0bf0"],"settings":"c7e3b5c9a26e53c0236d3a370865e328","definitions":"41ab3f64aa3d501ab7e1fd13cb166874","pulled_at":"2025-01-02T00:00:00Z","wait":null,"more":false,"streams":["people"],"saved_through":0,"last_file":null,"new_files":[]}},"tables":{"people":{"definition":"95b8370f110c441e068a5fa92d156ceb","rules":"323dd25b38a375cea55e172d8e6eb232","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{"id":"other","name":"other","note":"other"},"changed_at":"2025-01-02T00:00:00Z","newest":{},"rows":1,"nulls":{"id":0,"name":0,"note":0},"quarantined":1},"visits":{"definition":"033156b6c153bb9a284c32caf5ed10cb","rules":"038bdc0abe89c1efa773630cea29b8e8","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{},"changed_at":"2025-01-02T00:00:00Z","newest":{},"rows":2,"nulls":{"at":0,"person":0},"quarantined":0}}}');
INSERT INTO shop._progress VALUES (3, '{"sources":{"feed":{"cursor":{},"validator":{},"settings":"b50ba66ea4ae782e7dca5fa5711791e2","definitions":"d6eb1665fc062a51a87dacec910d5809","pulled_at":"2025-01-03T00:00:00Z","wait":null,"more":false,"streams":[],"saved_through":3,"last_file":null,"new_files":[]},"db":{"cursor":{},"validator":["3099e7f24067f76c21ed2a6b92d5742083897fc9451d3c2120c08046321f0bf0"],"settings":"c7e3b5c9a26e53c0236d3a370865e328","definitions":"d6eb1665fc062a51a87dacec910d5809","pulled_at":"2025-01-03T00:00:00Z","wait":null,"more":false,"streams":["people"],"saved_through":0,"last_file":null,"new_files":[]}},"tables":{"people":{"definition":"430c8195e56adcbae7e63c463cff7849","rules":"323dd25b38a375cea55e172d8e6eb232","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{"id":"other","name":"other","note":"other"},"changed_at":"2025-01-02T00:00:00Z","newest":{},"rows":1,"nulls":{"id":0,"name":0},"quarantined":1},"visits":{"definition":"033156b6c153bb9a284c32caf5ed10cb","rules":"038bdc0abe89c1efa773630cea29b8e8","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{},"changed_at":"2025-01-03T00:00:00Z","newest":{},"rows":3,"nulls":{"at":0,"person":0},"quarantined":0}}}');
INSERT INTO shop._quarantine VALUES ('40e6ffcf6658a90874519627e5297200', 'people', '[2]', 'name is missing', '[{"check": "required", "column": "name", "problem": "is missing"}]', '{"id": 2, "name": null}', '{"id":"2","note":""}', NULL, 3);
INSERT INTO shop._real_times VALUES (1, '2027-01-02 05:56:17+05:45');
INSERT INTO shop._real_times VALUES (2, '2027-01-02 05:56:17+05:45');
INSERT INTO shop._real_times VALUES (3, '2027-01-02 05:56:17+05:45');
INSERT INTO shop._state VALUES ('format', '2');
INSERT INTO shop._state VALUES ('contract before 3', '{"tables":{"people":{"name":"people","columns":{"id":"integer","name":"text","note":"text"},"key":["id"],"sensitive":[],"traced":[],"indexes":[],"history_indexes":[],"references":[],"append_only":false,"surrogate":null,"stamps":{},"derived_from":[],"histories_read":[]},"visits":{"name":"visits","columns":{"number":"integer","at":"timestamp","person":"integer"},"key":["at"],"sensitive":[],"traced":[],"indexes":[["person"]],"history_indexes":[],"references":[[["person"],"people",["id"]]],"append_only":true,"surrogate":"number","stamps":{},"derived_from":[],"histories_read":[]}},"views":{},"dictionary":[{"table_name":"people","column_name":"","type":"table","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"people","column_name":"id","type":"integer","description":"","grain":"","is_key":true,"required":true,"sensitive":false,"refers_to":""},{"table_name":"people","column_name":"name","type":"text","description":"","grain":"","is_key":false,"required":true,"sensitive":false,"refers_to":""},{"table_name":"people","column_name":"note","type":"text","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"","type":"table","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"number","type":"integer","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"at","type":"timestamp","description":"","grain":"","is_key":true,"required":true,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"person","type":"integer","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":"people.id"}],"readers":null,"masked_readers":null,"said_safe":{},"telling":{},"view_columns":[]}');
INSERT INTO shop._state VALUES ('state', '{"sources":{"feed":{"cursor":{},"validator":{},"settings":"b50ba66ea4ae782e7dca5fa5711791e2","definitions":"d6eb1665fc062a51a87dacec910d5809","pulled_at":"2025-01-03T00:00:00Z","wait":null,"more":false,"streams":[],"saved_through":3,"last_file":null,"new_files":[]},"db":{"cursor":{},"validator":["3099e7f24067f76c21ed2a6b92d5742083897fc9451d3c2120c08046321f0bf0"],"settings":"c7e3b5c9a26e53c0236d3a370865e328","definitions":"d6eb1665fc062a51a87dacec910d5809","pulled_at":"2025-01-03T00:00:00Z","wait":null,"more":false,"streams":["people"],"saved_through":0,"last_file":null,"new_files":[]}},"tables":{"people":{"definition":"430c8195e56adcbae7e63c463cff7849","rules":"323dd25b38a375cea55e172d8e6eb232","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{"id":"other","name":"other","note":"other"},"changed_at":"2025-01-02T00:00:00Z","newest":{},"rows":1,"nulls":{"id":0,"name":0},"quarantined":1},"visits":{"definition":"033156b6c153bb9a284c32caf5ed10cb","rules":"038bdc0abe89c1efa773630cea29b8e8","recheck":false,"known":null,"outdated":false,"sql":"","has_older_rows":false,"origins":{},"source_types":{},"changed_at":"2025-01-03T00:00:00Z","newest":{},"rows":3,"nulls":{"at":0,"person":0},"quarantined":0}},"version":3,"revision":3,"rolled_back_to":null,"surrogates":{"visits":3},"backfills":{},"archives":[{"version":3,"shape":{"name":"people","columns":{"id":"integer","name":"text","note":"text"},"key":["id"],"sensitive":[],"traced":[],"indexes":[],"history_indexes":[],"references":[],"append_only":false,"surrogate":null,"stamps":{},"derived_from":[],"histories_read":[]}}],"horizons":{},"forgotten":[],"tests":{},"tolerated":{},"last_marked":{},"last_untraced":{},"repairs":{}}');
INSERT INTO shop._state VALUES ('contract', '{"tables":{"people":{"name":"people","columns":{"id":"integer","name":"text"},"key":["id"],"sensitive":[],"traced":[],"indexes":[],"history_indexes":[],"references":[],"append_only":false,"surrogate":null,"stamps":{},"derived_from":[],"histories_read":[]},"visits":{"name":"visits","columns":{"number":"integer","at":"timestamp","person":"integer"},"key":["at"],"sensitive":[],"traced":[],"indexes":[["person"]],"history_indexes":[],"references":[[["person"],"people",["id"]]],"append_only":true,"surrogate":"number","stamps":{},"derived_from":[],"histories_read":[]}},"views":{},"dictionary":[{"table_name":"people","column_name":"","type":"table","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"people","column_name":"id","type":"integer","description":"","grain":"","is_key":true,"required":true,"sensitive":false,"refers_to":""},{"table_name":"people","column_name":"name","type":"text","description":"","grain":"","is_key":false,"required":true,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"","type":"table","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"number","type":"integer","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"at","type":"timestamp","description":"","grain":"","is_key":true,"required":true,"sensitive":false,"refers_to":""},{"table_name":"visits","column_name":"person","type":"integer","description":"","grain":"","is_key":false,"required":false,"sensitive":false,"refers_to":"people.id"}],"readers":null,"masked_readers":null,"said_safe":{},"telling":{},"view_columns":[]}');
INSERT INTO shop._versions VALUES (1, 1, '2025-01-01 05:45:00+05:45', 'steward', 'load', NULL, NULL);
INSERT INTO shop._versions VALUES (2, 2, '2025-01-02 05:45:00+05:45', 'steward', 'load', NULL, NULL);
INSERT INTO shop._versions VALUES (3, 3, '2025-01-03 05:45:00+05:45', 'steward', 'load', 'steward', 'No notes.');
INSERT INTO shop.people VALUES (1, 'second', 3);
INSERT INTO shop.visits VALUES (1, '2025-01-01 05:45:00+05:45', 1, 1);
INSERT INTO shop.visits VALUES (2, '2025-01-02 05:45:00+05:45', 1, 2);
INSERT INTO shop.visits VALUES (3, '2025-01-03 05:45:00+05:45', 1, 3);
INSERT INTO shop_staging._lockgate_objects VALUES ('table', '_lockgate_objects');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'checks');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'pulls');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'saved_pulls');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'notes');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'runs');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'r4_c_visits');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'r4_c__quarantine');
INSERT INTO shop_staging._lockgate_objects VALUES ('table', 'r4_manifest');
INSERT INTO shop_staging.checks VALUES (1, 0, 'people', 'table_missing', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 1, 'people', 'column_added', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 2, 'people', 'column_missing', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 3, 'people', 'column_retyped', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 4, 'people', 'null_rows', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 5, 'people', 'cast', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 6, 'people', 'required', '', 2, 1, 'quarantine');
INSERT INTO shop_staging.checks VALUES (1, 7, 'people', 'duplicate_key', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 8, 'people', 'quarantine_limit', '', 2, 1, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 9, 'people', 'empty_pull', '', 0, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 10, 'people', 'deletion_limit', '', 0, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 11, 'visits', 'column_added', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 12, 'visits', 'column_missing', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 13, 'visits', 'column_retyped', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 14, 'visits', 'null_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 15, 'visits', 'cast', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 16, 'visits', 'required', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 17, 'visits', 'duplicate_key', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 18, 'visits', 'reference', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (1, 19, 'visits', 'quarantine_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 0, 'people', 'table_missing', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 1, 'people', 'column_added', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 2, 'people', 'column_missing', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 3, 'people', 'column_retyped', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 4, 'people', 'null_rows', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 5, 'people', 'cast', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 6, 'people', 'required', '', 2, 1, 'quarantine');
INSERT INTO shop_staging.checks VALUES (2, 7, 'people', 'duplicate_key', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 8, 'people', 'quarantine_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 9, 'people', 'empty_pull', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 10, 'people', 'deletion_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 11, 'people', 'unusual_values', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 12, 'people', 'rewritten_values', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 13, 'people', 'null_rate', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 14, 'people', 'missing_group', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 15, 'people', 'volume', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 16, 'people', 'repeated_rows', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 17, 'people', 'reverted_rows', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 18, 'people', 'erosion', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 19, 'visits', 'column_added', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 20, 'visits', 'column_missing', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 21, 'visits', 'column_retyped', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 22, 'visits', 'null_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 23, 'visits', 'cast', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 24, 'visits', 'required', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 25, 'visits', 'duplicate_key', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 26, 'visits', 'reference', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 27, 'visits', 'quarantine_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 28, 'visits', 'unusual_values', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 29, 'visits', 'rewritten_values', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 30, 'visits', 'null_rate', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 31, 'visits', 'missing_group', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 32, 'visits', 'volume', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 33, 'visits', 'repeated_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 34, 'visits', 'reverted_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (2, 35, 'visits', 'erosion', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 0, 'people', 'contract_change', '', 1, 1, 'hold');
INSERT INTO shop_staging.checks VALUES (3, 1, 'people', 'table_missing', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 2, 'people', 'column_added', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 3, 'people', 'column_missing', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 4, 'people', 'column_retyped', '', 3, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 5, 'people', 'null_rows', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 6, 'people', 'cast', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 7, 'people', 'required', '', 2, 1, 'quarantine');
INSERT INTO shop_staging.checks VALUES (3, 8, 'people', 'duplicate_key', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 9, 'people', 'quarantine_limit', '', 0, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 10, 'people', 'empty_pull', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 11, 'people', 'deletion_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 12, 'visits', 'column_added', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 13, 'visits', 'column_missing', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 14, 'visits', 'column_retyped', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 15, 'visits', 'null_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 16, 'visits', 'cast', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 17, 'visits', 'required', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 18, 'visits', 'duplicate_key', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 19, 'visits', 'reference', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 20, 'visits', 'quarantine_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 21, 'visits', 'unusual_values', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 22, 'visits', 'rewritten_values', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 23, 'visits', 'null_rate', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 24, 'visits', 'missing_group', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 25, 'visits', 'volume', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 26, 'visits', 'repeated_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 27, 'visits', 'reverted_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (3, 28, 'visits', 'erosion', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 0, 'people', 'anything_new', 'nothing new', 0, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 1, 'visits', 'column_added', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 2, 'visits', 'column_missing', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 3, 'visits', 'column_retyped', '', 2, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 4, 'visits', 'null_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 5, 'visits', 'cast', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 6, 'visits', 'required', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 7, 'visits', 'duplicate_key', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 8, 'visits', 'reference', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 9, 'visits', 'quarantine_limit', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 10, 'visits', 'unusual_values', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 11, 'visits', 'rewritten_values', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 12, 'visits', 'null_rate', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 13, 'visits', 'missing_group', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 14, 'visits', 'volume', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 15, 'visits', 'repeated_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 16, 'visits', 'reverted_rows', '', 1, 0, 'pass');
INSERT INTO shop_staging.checks VALUES (4, 17, 'visits', 'erosion', '', 1, 0, 'pass');
INSERT INTO shop_staging.notes VALUES ('format', '2');
INSERT INTO shop_staging.notes VALUES ('logged', '{}');
INSERT INTO shop_staging.pulls VALUES ('people', 'complete', 1, 2, '{"id": 0.0, "name": 0.0, "note": 0.0}');
INSERT INTO shop_staging.pulls VALUES ('visits', 'partial', 1, 1, '{"at": 0.0, "person": 0.0}');
INSERT INTO shop_staging.pulls VALUES ('people', 'complete', 2, 2, '{"id": 0.0, "name": 0.0, "note": 0.0}');
INSERT INTO shop_staging.pulls VALUES ('visits', 'partial', 2, 1, '{"at": 0.0, "person": 0.0}');
INSERT INTO shop_staging.pulls VALUES ('people', 'complete', 3, 2, '{"id": 0.0, "name": 0.0}');
INSERT INTO shop_staging.pulls VALUES ('visits', 'partial', 3, 1, '{"at": 0.0, "person": 0.0}');
INSERT INTO shop_staging.pulls VALUES ('visits', 'partial', 4, 1, '{"at": 0.0, "person": 0.0}');
INSERT INTO shop_staging.runs VALUES (1, '2025-01-01 05:45:00+05:45', 'promoted', '2a222b2cc1b1194f744930c158dfbb3e', '{"dataset":"shop","run":1,"outcome":"promoted","version":1,"in_doubt":false,"started":"2025-01-01T00:00:00Z","clock_was_set":true,"seconds":0.094,"tables":{"people":{"read":2,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":1,"deleted":0},"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"findings":[{"check":"required","severity":"quarantine","message":"name is missing (1 row)","table":"people","column":"name","rows":1,"examples":[{"key":{"id":2},"values":{},"place":null}],"listing":null,"distribution":null,"advice":"Correct these rows at the source. Or set a value or dismiss them, with `lockgate correct` or in the console.","summary":"name is missing","signature":"ec480503a91c7abd8ca12a4131a0897c","topic":"name is missing"}],"checks":[{"check":"table_missing","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"column_added","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"column_missing","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"column_retyped","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"null_rows","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"cast","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"required","table":"people","subject":"","checked":2,"failed":1,"result":"quarantine"},{"check":"duplicate_key","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"people","subject":"","checked":2,"failed":1,"result":"pass"},{"check":"empty_pull","table":"people","subject":"","checked":0,"failed":0,"result":"pass"},{"check":"deletion_limit","table":"people","subject":"","checked":0,"failed":0,"result":"pass"},{"check":"column_added","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_missing","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_retyped","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"null_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"cast","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"required","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"duplicate_key","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reference","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"}],"decision":null,"saved_pulls":{"feed":[1,1]},"faulty_pulls":{},"sound_sources":[],"discarded":[],"backfill":"","more":false,"logged":true,"by_steward":false,"corrected":[]}', '2027-01-02 05:56:17+05:45');
INSERT INTO shop_staging.runs VALUES (4, '2025-01-04 05:45:00+05:45', 'staged', '97a2a8aa61f5ccf1be69e2ae824a4be8', '{"dataset":"shop","run":4,"outcome":"staged","version":3,"in_doubt":false,"started":"2025-01-04T00:00:00Z","clock_was_set":true,"seconds":0.036,"tables":{"people":{"read":0,"inserted":0,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0},"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"findings":[],"checks":[{"check":"anything_new","table":"people","subject":"nothing new","checked":0,"failed":0,"result":"pass"},{"check":"column_added","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_missing","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_retyped","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"null_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"cast","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"required","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"duplicate_key","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reference","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"unusual_values","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"rewritten_values","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"null_rate","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"missing_group","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"volume","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"repeated_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reverted_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"erosion","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"}],"decision":null,"saved_pulls":{"feed":[4,4]},"faulty_pulls":{},"sound_sources":[],"discarded":[],"backfill":"","more":false,"logged":false,"by_steward":false,"corrected":[]}', '2027-01-02 05:56:17+05:45');
INSERT INTO shop_staging.runs VALUES (2, '2025-01-02 05:45:00+05:45', 'promoted', 'e2dd0e8a759f680d826dc6f2549c745b', '{"dataset":"shop","run":2,"outcome":"promoted","version":2,"in_doubt":false,"started":"2025-01-02T00:00:00Z","clock_was_set":true,"seconds":0.067,"tables":{"people":{"read":2,"inserted":0,"updated":1,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":1,"deleted":0},"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"findings":[],"checks":[{"check":"table_missing","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"column_added","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"column_missing","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"column_retyped","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"null_rows","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"cast","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"required","table":"people","subject":"","checked":2,"failed":1,"result":"quarantine"},{"check":"duplicate_key","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"empty_pull","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"deletion_limit","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"unusual_values","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"rewritten_values","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"null_rate","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"missing_group","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"volume","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"repeated_rows","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"reverted_rows","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"erosion","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_added","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_missing","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_retyped","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"null_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"cast","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"required","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"duplicate_key","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reference","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"unusual_values","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"rewritten_values","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"null_rate","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"missing_group","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"volume","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"repeated_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reverted_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"erosion","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"}],"decision":null,"saved_pulls":{"feed":[2,2]},"faulty_pulls":{},"sound_sources":[],"discarded":[],"backfill":"","more":false,"logged":false,"by_steward":false,"corrected":[]}', '2027-01-02 05:56:17+05:45');
INSERT INTO shop_staging.runs VALUES (3, '2025-01-03 05:45:00+05:45', 'promoted', '430c31a659726fed94c5064f5b6e8791', '{"dataset":"shop","run":3,"outcome":"promoted","version":3,"in_doubt":false,"started":"2025-01-03T00:00:00Z","clock_was_set":true,"seconds":0.115,"tables":{"people":{"read":2,"inserted":0,"updated":0,"unchanged":1,"duplicate":0,"filtered":0,"quarantined":1,"deleted":0},"visits":{"read":1,"inserted":1,"updated":0,"unchanged":0,"duplicate":0,"filtered":0,"quarantined":0,"deleted":0}},"findings":[{"check":"contract_change","severity":"hold","message":"The contract changes: note is dropped.","table":"people","column":null,"rows":null,"examples":[],"listing":null,"distribution":null,"advice":"Tell the analysts who use it. The old values stay in the retained versions.","summary":"The contract changes: note is dropped.","signature":"5adaa2aacf87ef0126380b3fc9f86c6c","topic":""}],"checks":[{"check":"contract_change","table":"people","subject":"","checked":1,"failed":1,"result":"hold"},{"check":"table_missing","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"column_added","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"column_missing","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"column_retyped","table":"people","subject":"","checked":3,"failed":0,"result":"pass"},{"check":"null_rows","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"cast","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"required","table":"people","subject":"","checked":2,"failed":1,"result":"quarantine"},{"check":"duplicate_key","table":"people","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"people","subject":"","checked":0,"failed":0,"result":"pass"},{"check":"empty_pull","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"deletion_limit","table":"people","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"column_added","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_missing","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"column_retyped","table":"visits","subject":"","checked":2,"failed":0,"result":"pass"},{"check":"null_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"cast","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"required","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"duplicate_key","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reference","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"quarantine_limit","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"unusual_values","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"rewritten_values","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"null_rate","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"missing_group","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"volume","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"repeated_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"reverted_rows","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"},{"check":"erosion","table":"visits","subject":"","checked":1,"failed":0,"result":"pass"}],"decision":{"by":"steward","at":"2027-01-02T00:11:17Z","note":"No notes."},"saved_pulls":{"feed":[3,3]},"faulty_pulls":{},"sound_sources":["feed"],"discarded":[],"backfill":"","more":false,"logged":true,"by_steward":false,"corrected":[]}', '2027-01-02 05:56:17+05:45');
INSERT INTO shop_staging.saved_pulls VALUES ('feed', 4, '{"cursor":{},"validator":{},"settings":"b50ba66ea4ae782e7dca5fa5711791e2","definitions":"d6eb1665fc062a51a87dacec910d5809","pulled_at":"2025-01-04T00:00:00Z","wait":null,"more":false,"streams":[],"saved_through":4,"last_file":null,"new_files":[]}', 'cf9cdce2084d276bbc0fac95895860fa110ec0ba31df07e443f85e2235bd3d94', 'eAGrVlKyiq5WSixRslIyMjAy1TUw1DUwCTEwsAIjbTCppKNUkFpUnJ+nZGVYG1sLAEgiDSU=', NULL);
ALTER TABLE ONLY shop._changelog
    ADD CONSTRAINT _changelog_pkey PRIMARY KEY (number);
ALTER TABLE ONLY shop._changes
    ADD CONSTRAINT _changes_pkey PRIMARY KEY (table_name, version);
ALTER TABLE ONLY shop._dictionary
    ADD CONSTRAINT _dictionary_pkey PRIMARY KEY (table_name, column_name);
ALTER TABLE ONLY shop._files
    ADD CONSTRAINT _files_pkey PRIMARY KEY (number);
ALTER TABLE ONLY shop._corrected_rows
    ADD CONSTRAINT _key__corrected_rows PRIMARY KEY (entry);
ALTER TABLE ONLY shop._corrections
    ADD CONSTRAINT _key__corrections PRIMARY KEY (number);
ALTER TABLE ONLY shop._quarantine
    ADD CONSTRAINT _key__quarantine PRIMARY KEY (entry);
ALTER TABLE ONLY shop.people
    ADD CONSTRAINT _key_people PRIMARY KEY (id);
ALTER TABLE ONLY shop.visits
    ADD CONSTRAINT _key_visits PRIMARY KEY (at);
ALTER TABLE ONLY shop._lockgate_objects
    ADD CONSTRAINT _lockgate_objects_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY shop._profiles
    ADD CONSTRAINT _profiles_pkey PRIMARY KEY (table_name, version);
ALTER TABLE ONLY shop._progress
    ADD CONSTRAINT _progress_pkey PRIMARY KEY (version);
ALTER TABLE ONLY shop._real_times
    ADD CONSTRAINT _real_times_pkey PRIMARY KEY (version);
ALTER TABLE ONLY shop._state
    ADD CONSTRAINT _state_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shop._versions
    ADD CONSTRAINT _versions_pkey PRIMARY KEY (version);
ALTER TABLE ONLY shop_staging._lockgate_objects
    ADD CONSTRAINT _lockgate_objects_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY shop_staging.checks
    ADD CONSTRAINT checks_pkey PRIMARY KEY (run, "position");
ALTER TABLE ONLY shop_staging.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shop_staging.pulls
    ADD CONSTRAINT pulls_pkey PRIMARY KEY (table_name, coverage, run);
ALTER TABLE ONLY shop_staging.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (run);
ALTER TABLE ONLY shop_staging.saved_pulls
    ADD CONSTRAINT saved_pulls_pkey PRIMARY KEY (source, number);
CREATE INDEX _index_098c4024c84f8c66 ON shop._history_visits USING btree (_until);
CREATE INDEX _index_29d0741d31dff259 ON shop.visits USING btree (person);
CREATE UNIQUE INDEX _index_32269b216eb5759d ON shop.visits USING btree (number);
CREATE INDEX _index_41efb54f587c2605 ON shop._history_people USING btree (_until);
CREATE INDEX _index_5ad3f3eb7f900f40 ON shop._corrected_rows USING btree (table_name, row_key);
CREATE INDEX _index_7065706503e93b39 ON shop._versions USING btree (promoted_at, version);
CREATE INDEX _index_9cac20026ded930a ON shop._quarantine USING btree (table_name, row_key);
CREATE INDEX _index_c9cc3e11e61276ef ON shop._history__corrected_rows USING btree (_until);
CREATE INDEX _index_e827f879b6ba8e88 ON shop._history__corrections USING btree (_until);
CREATE INDEX _index_f80954e772ce4f0c ON shop._history__quarantine USING btree (_until);
CREATE TRIGGER _guard_ BEFORE DELETE OR UPDATE OR TRUNCATE ON shop.visits FOR EACH STATEMENT EXECUTE FUNCTION shop._guard_refuse();
ALTER TABLE shop.visits ENABLE ALWAYS TRIGGER _guard_;
CREATE TRIGGER _watch_rows_ AFTER INSERT OR DELETE OR UPDATE ON shop.people FOR EACH ROW WHEN ((current_setting('lockgate.publishing'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION shop._watch_mark();
ALTER TABLE shop.people ENABLE ALWAYS TRIGGER _watch_rows_;
CREATE TRIGGER _watch_rows_ AFTER INSERT OR DELETE OR UPDATE ON shop.visits FOR EACH ROW WHEN ((current_setting('lockgate.publishing'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION shop._watch_mark();
ALTER TABLE shop.visits ENABLE ALWAYS TRIGGER _watch_rows_;
CREATE TRIGGER _watch_truncate_ AFTER TRUNCATE ON shop.people FOR EACH STATEMENT WHEN ((current_setting('lockgate.publishing'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION shop._watch_mark();
ALTER TABLE shop.people ENABLE ALWAYS TRIGGER _watch_truncate_;
CREATE TRIGGER _watch_truncate_ AFTER TRUNCATE ON shop.visits FOR EACH STATEMENT WHEN ((current_setting('lockgate.publishing'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION shop._watch_mark();
ALTER TABLE shop.visits ENABLE ALWAYS TRIGGER _watch_truncate_;
