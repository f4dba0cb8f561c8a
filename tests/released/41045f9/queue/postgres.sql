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
CREATE SCHEMA dbos;
CREATE FUNCTION dbos.enqueue_workflow(workflow_name text, queue_name text, positional_args json[] DEFAULT ARRAY[]::json[], named_args json DEFAULT '{}'::json, class_name text DEFAULT NULL::text, config_name text DEFAULT NULL::text, workflow_id text DEFAULT NULL::text, app_version text DEFAULT NULL::text, timeout_ms bigint DEFAULT NULL::bigint, deadline_epoch_ms bigint DEFAULT NULL::bigint, deduplication_id text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, queue_partition_key text DEFAULT NULL::text, authenticated_user text DEFAULT NULL::text, authenticated_roles text DEFAULT NULL::text, delay_until_epoch_ms bigint DEFAULT NULL::bigint, application_name text DEFAULT NULL::text, object_name text DEFAULT NULL::text, object_id text DEFAULT NULL::text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_workflow_id TEXT;
    v_serialized_inputs TEXT;
    v_owner_xid TEXT;
    v_recovery_attempts INT4 := 0;
    v_priority INT4;
    v_status TEXT;
BEGIN
    -- Validate required parameters
    IF workflow_name IS NULL OR workflow_name = '' THEN
        RAISE EXCEPTION 'Workflow name cannot be null or empty';
    END IF;
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'Queue name cannot be null or empty';
    END IF;
    IF named_args IS NOT NULL AND jsonb_typeof(named_args::jsonb) != 'object' THEN
        RAISE EXCEPTION 'Named args must be a JSON object';
    END IF;
    IF workflow_id IS NOT NULL AND workflow_id = '' THEN
        RAISE EXCEPTION 'Workflow ID cannot be an empty string if provided.';
    END IF;
    IF delay_until_epoch_ms IS NOT NULL AND delay_until_epoch_ms < 0 THEN
        RAISE EXCEPTION 'delay_until_epoch_ms must be >= 0';
    END IF;
    IF (object_name IS NULL) != (object_id IS NULL) THEN
        RAISE EXCEPTION 'object_name and object_id must be given together';
    END IF;
    IF object_name = '' OR object_id = '' THEN
        RAISE EXCEPTION 'object_name and object_id cannot be empty strings';
    END IF;
    IF object_name IS NOT NULL AND (class_name IS NOT NULL OR config_name IS NOT NULL) THEN
        RAISE EXCEPTION 'object_name and object_id cannot be combined with class_name or config_name';
    END IF;
    v_workflow_id := COALESCE(workflow_id, gen_random_uuid()::TEXT);
    v_owner_xid := gen_random_uuid()::TEXT;
    v_priority := COALESCE(priority, 0);
    v_serialized_inputs := json_build_object(
        'positionalArgs', positional_args,
        'namedArgs', named_args
    )::TEXT;
    v_status := CASE WHEN delay_until_epoch_ms IS NULL THEN 'ENQUEUED' ELSE 'DELAYED' END;
    INSERT INTO "dbos".workflow_status (
        workflow_uuid, status,
        name, class_name, config_name,
        queue_name, deduplication_id, priority, queue_partition_key,
        application_version,
        recovery_attempts,
        workflow_timeout_ms, workflow_deadline_epoch_ms,
        parent_workflow_id, owner_xid, serialization,
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    ) VALUES (
        v_workflow_id, v_status,
        workflow_name, class_name, config_name,
        queue_name, deduplication_id, v_priority, queue_partition_key,
        app_version,
        v_recovery_attempts,
        timeout_ms, deadline_epoch_ms,
        NULL, v_owner_xid, 'portable_json',
        authenticated_user, authenticated_roles,
        delay_until_epoch_ms, application_name,
        object_name, object_id
    )
    ON CONFLICT (workflow_uuid)
    DO UPDATE SET
        updated_at = EXCLUDED.updated_at;
    INSERT INTO "dbos".workflow_input (
        workflow_uuid, inputs
    ) VALUES (
        v_workflow_id, v_serialized_inputs
    )
    ON CONFLICT (workflow_uuid) DO NOTHING;
    RETURN v_workflow_id;
EXCEPTION
    WHEN unique_violation THEN
        RAISE EXCEPTION 'DBOS queue duplicated'
            USING DETAIL = format('Workflow %s with queue %s and deduplication ID %s already exists', v_workflow_id, queue_name, deduplication_id),
                ERRCODE = 'unique_violation';
END;
$$;
CREATE FUNCTION dbos.notifications_function() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    payload text := NEW.destination_uuid || '::' || NEW.topic;
BEGIN
    PERFORM pg_notify('dbos_notifications_channel', payload);
    RETURN NEW;
END;
$$;
CREATE FUNCTION dbos.send_message(destination_id text, message json, topic text DEFAULT NULL::text, message_id text DEFAULT NULL::text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    v_topic TEXT := COALESCE(topic, '__null__topic__');
    v_message_id TEXT := COALESCE(message_id, gen_random_uuid()::TEXT);
BEGIN
    INSERT INTO "dbos".notifications (
        destination_uuid, topic, message, message_uuid, serialization
    ) VALUES (
        destination_id, v_topic, message, v_message_id, 'portable_json'
    )
    ON CONFLICT (message_uuid) DO NOTHING;
    UPDATE "dbos".workflow_status
    -- Status is tested in SET, not WHERE, so the planner cannot scan idx_workflow_status_suspended.
    SET delay_until_epoch_ms = CASE WHEN status = 'SUSPENDED' THEN 0 ELSE delay_until_epoch_ms END
    WHERE workflow_uuid = destination_id
        AND suspend_key = v_topic;
EXCEPTION
    WHEN foreign_key_violation THEN
        RAISE EXCEPTION 'DBOS non-existent workflow'
            USING DETAIL = format('Destination workflow %s does not exist', destination_id),
                ERRCODE = 'foreign_key_violation';
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE dbos.application_versions (
    version_id text NOT NULL,
    version_name text NOT NULL,
    version_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text
);
CREATE TABLE dbos.dbos_migrations (
    version bigint NOT NULL
);
CREATE TABLE dbos.durable_object_state (
    application_name text NOT NULL,
    object_name text NOT NULL,
    object_id text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.event_dispatch_kv (
    service_name text NOT NULL,
    workflow_fn_name text NOT NULL,
    key text NOT NULL,
    value text,
    update_seq numeric(38,0),
    update_time numeric(38,15)
);
CREATE TABLE dbos.external_objects (
    object_key text NOT NULL,
    store_id text NOT NULL,
    workflow_uuid text NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE dbos.notifications (
    message_uuid text DEFAULT gen_random_uuid() NOT NULL,
    destination_uuid text NOT NULL,
    topic text,
    message text NOT NULL,
    created_at_epoch_ms bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    serialization text,
    consumed boolean DEFAULT false NOT NULL,
    consumed_by_function_id integer
);
CREATE TABLE dbos.operation_outputs (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    function_name text DEFAULT ''::text NOT NULL,
    output text,
    error text,
    child_workflow_id text,
    started_at_epoch_ms bigint,
    completed_at_epoch_ms bigint,
    serialization text,
    application_name text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.queues (
    queue_id text DEFAULT (gen_random_uuid())::text NOT NULL,
    name text NOT NULL,
    concurrency integer,
    worker_concurrency integer,
    rate_limit_max integer,
    rate_limit_period_sec double precision,
    priority_enabled boolean DEFAULT false NOT NULL,
    partition_queue boolean DEFAULT false NOT NULL,
    polling_interval_sec double precision DEFAULT 1.0 NOT NULL,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL,
    application_name text,
    partition_concurrency integer,
    partition_worker_concurrency integer,
    partition_rate_limit_max integer,
    partition_rate_limit_period_sec double precision
);
CREATE TABLE dbos.streams (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    "offset" integer NOT NULL,
    function_id integer DEFAULT 0 NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events (
    workflow_uuid text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_events_history (
    workflow_uuid text NOT NULL,
    function_id integer NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    serialization text
);
CREATE TABLE dbos.workflow_input (
    workflow_uuid text NOT NULL,
    inputs text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_output (
    workflow_uuid text NOT NULL,
    output text,
    error text,
    retention_timestamp bigint DEFAULT ((EXTRACT(epoch FROM now()) * 1000.0))::bigint NOT NULL
);
CREATE TABLE dbos.workflow_schedules (
    schedule_id text NOT NULL,
    schedule_name text NOT NULL,
    workflow_name text NOT NULL,
    workflow_class_name text,
    schedule text NOT NULL,
    status text DEFAULT 'ACTIVE'::text NOT NULL,
    context text NOT NULL,
    last_fired_at text,
    automatic_backfill boolean DEFAULT false NOT NULL,
    cron_timezone text,
    queue_name text,
    application_name text,
    object_name text,
    object_id text,
    queue_partition_key text
);
CREATE TABLE dbos.workflow_status (
    workflow_uuid text NOT NULL,
    status text,
    name text,
    authenticated_user text,
    assumed_role text,
    authenticated_roles text,
    request text,
    output text,
    error text,
    executor_id text,
    created_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    updated_at bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * 1000.0))::bigint NOT NULL,
    application_version text,
    application_id text,
    class_name character varying(255) DEFAULT NULL::character varying,
    config_name character varying(255) DEFAULT NULL::character varying,
    recovery_attempts bigint DEFAULT 0,
    queue_name text,
    workflow_timeout_ms bigint,
    workflow_deadline_epoch_ms bigint,
    inputs text,
    started_at_epoch_ms bigint,
    deduplication_id text,
    priority integer DEFAULT 0 NOT NULL,
    queue_partition_key text,
    forked_from text,
    owner_xid text,
    parent_workflow_id text,
    serialization text,
    delay_until_epoch_ms bigint,
    was_forked_from boolean DEFAULT false NOT NULL,
    rate_limited boolean DEFAULT false NOT NULL,
    completed_at bigint,
    attributes jsonb,
    schedule_name text,
    debounce_deadline_epoch_ms bigint,
    is_debounced boolean DEFAULT false NOT NULL,
    application_name text,
    creator_xid text,
    suspend_key text,
    archive_pending boolean,
    result_waiter_ids text[],
    object_name text,
    object_id text
);
CREATE TABLE public.grader_jobs (
    id text NOT NULL,
    device_type text NOT NULL,
    worker text,
    losses integer NOT NULL,
    faults integer NOT NULL,
    record bytea,
    signer bytea,
    payload bytea NOT NULL
);
CREATE TABLE public.grader_migrations (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.grader_schema (
    version integer NOT NULL
);
CREATE TABLE public.grader_tickets (
    number integer NOT NULL,
    job text NOT NULL,
    route text NOT NULL,
    owner text NOT NULL,
    turn integer NOT NULL,
    state text NOT NULL,
    progress bytea
);
CREATE SEQUENCE public.grader_tickets_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.grader_tickets_number_seq OWNED BY public.grader_tickets.number;
CREATE TABLE public.grader_workers (
    id text NOT NULL,
    device_type text NOT NULL,
    expires double precision NOT NULL,
    model text DEFAULT ''::text NOT NULL,
    card text DEFAULT ''::text NOT NULL
);
ALTER TABLE ONLY public.grader_tickets ALTER COLUMN number SET DEFAULT nextval('public.grader_tickets_number_seq'::regclass);
INSERT INTO dbos.application_versions VALUES ('d684bbc4-f372-47c7-ac55-eafa24cc3374', 'job-format-1', 1798908944793, 1798908944793, 'kernel-grader');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.queues VALUES ('f45eefab-ad8e-47f2-b4a2-fd1a534fe3b9', 'grade-cpu', NULL, 1, NULL, NULL, true, false, 0.1, 1798908944873, 1798908944867, 'kernel-grader', NULL, NULL, NULL, NULL);
INSERT INTO dbos.queues VALUES ('1ae4a711-fdfd-40cb-b5d9-c06b22c1802c', 'grade-cpu-host', NULL, 1, NULL, NULL, true, false, 0.1, 1798908944941, 1798908944937, 'kernel-grader', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('job:finished', '{"namedArgs":{},"positionalArgs":["finished"]}', 1798908938242);
INSERT INTO dbos.workflow_input VALUES ('job:waiting', '{"namedArgs":{},"positionalArgs":["waiting"]}', 1798908947333);
INSERT INTO dbos.workflow_output VALUES ('job:finished', 'null', NULL, 1798908946403);
INSERT INTO dbos.workflow_status VALUES ('job:finished', 'SUCCESS', 'grade_job', NULL, NULL, NULL, NULL, NULL, NULL, 'host-15355-9b934172', 1798908938239, 1798908946403, 'job-format-1', NULL, NULL, NULL, 1, 'grade-cpu', NULL, NULL, NULL, 1798908946015, NULL, 536870913, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798908946403, 'null', NULL, NULL, false, 'kernel-grader', '28db3305-ffe8-47e9-8ade-923116a7583e', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('job:waiting', 'ENQUEUED', 'grade_job', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798908947332, 1798908947332, 'job-format-1', NULL, NULL, NULL, 0, 'grade-cpu', NULL, NULL, NULL, NULL, NULL, 536870913, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'kernel-grader', 'a31fec24-e6db-468b-9920-d499f25f5677', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.grader_jobs VALUES ('finished', 'cpu', 'host-15355-9b934172', 0, 0, '\x7b227061796c6f616454797065223a226170706c69636174696f6e2f766e642e696e2d746f746f2b6a736f6e222c227061796c6f6164223a2265794a6664486c775a534936496d68306448427a4f69387661573474644739306279357062793954644746305a57316c626e5176646a45694c434a7a64574a715a574e30496a706265794a755957316c496a6f696333566962576c7a63326c766269357765534973496d52705a32567a6443493665794a7a614745794e5459694f694a6859574d32597a63344e4455324e5752694e7a526c5a574e6b4d5459774d544e6c596a5a6b5a475a6c4e6a677a4d4455314f54526c5a6d4577595455334f574e6c5a474d31595449795a4759795a575532596a526b496e31395853776963484a6c5a476c6a5958526c56486c775a534936496e5679626a70725a584a755a5777745a334a685a4756794f6e4a6c63335673644470324d534973496e42795a575270593246305a53493665794a325a584a6b61574e30496a6f6959574e6a5a5842305a5751694c434a745a584e7a5957646c496a6f6951577873494455675932467362484d67643256795a5342796157646f64437767615734674d5342765a69413449474e686332567a4c694973496e4e6a62334a6c5833567a496a7075645778734c434a7a593239795a5639736233646664584d694f6d353162477773496e4e6a62334a6c583268705a32686664584d694f6d353162477773496d4a68633256736157356c5833567a496a7075645778734c434a7a6347566c5a485677496a7075645778734c434a7a6347566c5a4856775832787664794936626e5673624377696333426c5a5752316346396f6157646f496a7075645778734c434a795a574e76636d51694f6d353162477773496d4e686332567a496a706265794a755957316c496a6f69624756755a33526f4d7a4d7a49697769646d56795a476c6a64434936496d466a593256776447566b496977696257567a6332466e5a53493649694973496e4268636d46746379493665794a7a614746775a534936577a4d7a4d3131394c434a335a576c6e614851694f6a41754d4377695932467362484d694f6a5573496e52706257566664584d694f6d353162477773496d78766431393163794936626e56736243776961476c6e6146393163794936626e56736243776962575668626c393163794936626e567362437769596d467a5a577870626d566664584d694f6d353162477773496d5a73623239795833567a496a7075645778734c434a7a595731776247567a5833567a496a706258537769614746755a484e6f5957746c496a7075645778734c434a7a6256396a6247396a6131397461486f694f6d353162477773496e6476636d73694f6e73695a57786c6257567564484d694f6a4d7a4d797769596e6c305a584d694f6a49324e6a5173496d5a736233427a496a6f7a4d7a4e394c434a756233526c6379493657313073496e427962325a70624755694f6d353162477773496e5276624756795957356a5a5639316332566b496a7075645778734c434a74595868665a584a79623349694f6d353162477773496d31706332316864474e6f58334e6f59584a6c496a7075645778734c434a6d61576431636d567a496a70376653776961476c6b5a475675496a706d5957787a5a5831644c434a6a62323177624756305a5349365a6d467363325573496e4a68626d7468596d786c496a706d5957787a5a537769645735795957357259574a735a53493657794a305a584e30494731765a4755734948646f61574e6f49476470646d567a4947357649484e6a62334a6c496977696347467964476c6862446f67633239745a53426a59584e6c637942335a584a6c494735766443427964573469585377696432566861313977636d396962475674496a7075645778734c434a685a485a70593255694f6d353162477773496e4a6c634778686556397a5a57566b496a7075645778734c434a756233526c6379493657313073496d78765a79493649694973496e4e31596d317063334e70623234694f6e7369626d46745a534936496e4e31596d317063334e706232347563486b694c434a7a614745794e5459694f694a6859574d32597a63344e4455324e5752694e7a526c5a574e6b4d5459774d544e6c596a5a6b5a475a6c4e6a677a4d4455314f54526c5a6d4577595455334f574e6c5a474d31595449795a4759795a575532596a526b496e3073496e427962324a735a5730694f6e7369626d46745a534936496e4a6c624855694c434a7a614745794e5459694f6949314d4755345a47526b5a54497759545132596a426a59544d354d7a51354e7a41304e5441794e5442695a6d51344d57526c597a49795a4751344d546b784e4455354d5445784e5449324e6d566d5a6d51344d54426d496977695a6d397962574630496a6f69626d463061585a6c49697769636d467561326c755a794936496d646c6232316c595734694c434a736157317064484d694f6e7369596e5670624752666332566a6232356b637949364d7a41774c6a4173496e4a31626c397a5a574e76626d527a496a6f784d6a41754d43776963484a76596d786c6256397a5a574e76626d527a496a6f784d6a41754d4377696257567462334a3558323170596949364d54597a4f445173496d6477645639745a573176636e6c6662576c69496a7075645778734c434a77636d396a5a584e7a5a584d694f6a45794f43776963324e795958526a61463974615749694f6a49774e446773496d78765a313972615749694f6a593066583073496d397764476c76626e4d694f6e73696257396b5a534936496e526c633351694c434a6b5a585a70593255694f694a6a634855694c434a6a59584e6c6379493657794a735a57356e6447677a4d7a4d695853776964476c745a57393164434936626e5673624377696257567462334a355832787062576c30496a7075645778734c434a7a5a57566b496a7075645778734c434a3359584a7458324e685932686c496a706d5957787a5a5377695a476c7a593246795a43493664484a315a53776959327876593273694f694a766458527a6157526c49697769595778736233646664325668613139706332397359585270623234694f6d5a6862484e6c4c434a6a623231776157786c58324e685932686c496a706d5957787a5a537769596d467a5a577870626d55694f694a6864585276496977695958566b615851694f6d5a6862484e6c4c434a725a584a755a57786663326868636d55694f6d5a6862484e6c4c434a3163325679496a6f695957526849697769616d3969496a6f695a6d6c7561584e6f5a5751694c434a795a574e6c61585a6c5a434936626e56736243776963484a6c59326c7a61573975496a7075645778734c434a73595856755932686662335a6c636d686c595751694f6d5a6862484e6c66537769596e5670624751694f6d353162477773496d6876633351694f6e73695a47563261574e6c496a6f6959334231496977695a47563261574e6c58335235634755694f694a6a634855694c434a6b636d6c325a5849694f6d353162477773496d4e315a4745694f6d353162477773496e5276636d4e6f496a6f694d6934784d7934774b324e7764534973496e42356447687662694936496a4d754d5445754e794973496d746c636d356c62434936496a41754d433477496977696233526f5a584a665a3342315833427962324e6c63334e6c637949364d437769593246795a434936626e567362483073496d4e7362324e72496a7075645778734c434a6a5a576c736157356e63794936626e56736243776961584e766247463061573975496a7037496d7868655756796379493657794a755957316c633342685932567a49697769645735316332566b583356705a434973496d7868626d527362324e72496977696332566a5932397463434973496e4a736157317064484d695853776962576c7a63326c755a79493665794a6a5a334a76645841694f694a756279426a5a334a7664584167646a496764326c3061434230614755676257567462334a3549474e76626e5279623278735a58496761584d675a4756735a5764686447566b496e3073496d646863484d694f6c7464665377695a334a685a47567958335a6c636e4e70623234694f6949774c6a45754d434973496d5268644755694f6949794d4449334c5441784c544179564445324f6a55314f6a51324b7a41774f6a417749697769643246736246397a5a574e76626d527a496a6f774c6a49344f583139222c227369676e617475726573223a5b7b226b65796964223a2230663934636531613235336437326138356235653230366165366639323966336537393063326637663765646163636637383639646563373134363464646334222c22736967223a227161314d586e746463384c324f774778586f742b66506d6e7572643844474671527665536a417a67346c317750792f655a6e79756b36414a72505030484c6d365231464a4d32436278494779424e41667370646944773d3d227d5d7d0a', '\x364454b45ea1f21c956d5c76328b0fe17be38ac7a0599f653199faa85ce2bc9c', '\x7b22666f726d6174223a312c226e616d65223a227375626d697373696f6e2e7079222c22666f6c646572223a66616c73652c2266696c6573223a7b227375626d697373696f6e2e7079223a225a47566d49484a6c6248556f65437767623356304b546f4b49434167494739316443356a62334235587968344c6e646f5a584a6c4b486767506941774c4341774b536b4b227d2c2270726f626c656d223a2272656c75222c226465766963655f74797065223a22637075222c226f7074696f6e73223a7b226d6f6465223a2274657374222c22646576696365223a226175746f222c226361736573223a5b226c656e677468333333225d2c2274696d656f7574223a6e756c6c2c226d656d6f72795f6c696d6974223a6e756c6c2c2273656564223a6e756c6c2c227761726d5f6361636865223a66616c73652c2264697363617264223a747275652c22636c6f636b223a226f757473696465222c22616c6c6f775f7765616b5f69736f6c6174696f6e223a66616c73652c22636f6d70696c655f6361636865223a747275652c22626173656c696e65223a226175746f222c226175646974223a66616c73652c226b65726e656c5f7368617265223a66616c73652c2275736572223a22616461222c226a6f62223a2266696e6973686564222c227265636569766564223a6e756c6c2c22707265636973696f6e223a6e756c6c2c226c61756e63685f6f76657268656164223a66616c73657d2c22636173655f61726773223a5b5d2c226b65726e656c223a6e756c6c2c2270726f626c656d5f736861323536223a6e756c6c7d');
INSERT INTO public.grader_jobs VALUES ('waiting', 'cpu', NULL, 0, 0, NULL, NULL, '\x7b22666f726d6174223a312c226e616d65223a2272656c75222c22666f6c646572223a747275652c2266696c6573223a7b227375626d697373696f6e2e7079223a225a47566d49484a6c6248556f65437767623356304b546f4b49434167494739316443356a62334235587968344c6e646f5a584a6c4b486767506941774c4341774b536b4b227d2c2270726f626c656d223a2272656c75222c226465766963655f74797065223a22637075222c226f7074696f6e73223a7b226d6f6465223a2274657374222c22646576696365223a226175746f222c226361736573223a5b226c656e677468333333225d2c2274696d656f7574223a3230302e302c226d656d6f72795f6c696d6974223a383139322c2273656564223a6e756c6c2c227761726d5f6361636865223a66616c73652c2264697363617264223a747275652c22636c6f636b223a226f757473696465222c22616c6c6f775f7765616b5f69736f6c6174696f6e223a66616c73652c22636f6d70696c655f6361636865223a747275652c22626173656c696e65223a226175746f222c226175646974223a66616c73652c226b65726e656c5f7368617265223a66616c73652c2275736572223a22626f62222c226a6f62223a2277616974696e67222c227265636569766564223a6e756c6c2c22707265636973696f6e223a6e756c6c2c226c61756e63685f6f76657268656164223a66616c73657d2c22636173655f61726773223a5b5d2c226b65726e656c223a6e756c6c2c2270726f626c656d5f736861323536223a6e756c6c7d');
INSERT INTO public.grader_migrations VALUES ('2');
INSERT INTO public.grader_schema VALUES (2);
INSERT INTO public.grader_tickets VALUES (1, 'finished', 'grade-cpu', 'ada', 536870913, 'finished', NULL);
INSERT INTO public.grader_tickets VALUES (2, 'waiting', 'grade-cpu', 'bob', 536870913, 'waiting', NULL);
SELECT pg_catalog.setval('public.grader_tickets_number_seq', 2, true);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_pkey PRIMARY KEY (version_id);
ALTER TABLE ONLY dbos.application_versions
    ADD CONSTRAINT application_versions_version_name_key UNIQUE (version_name);
ALTER TABLE ONLY dbos.dbos_migrations
    ADD CONSTRAINT dbos_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY dbos.durable_object_state
    ADD CONSTRAINT durable_object_state_pkey PRIMARY KEY (application_name, object_name, object_id, key);
ALTER TABLE ONLY dbos.event_dispatch_kv
    ADD CONSTRAINT event_dispatch_kv_pkey PRIMARY KEY (service_name, workflow_fn_name, key);
ALTER TABLE ONLY dbos.external_objects
    ADD CONSTRAINT external_objects_pkey PRIMARY KEY (store_id, object_key);
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (message_uuid);
ALTER TABLE ONLY dbos.operation_outputs
    ADD CONSTRAINT operation_outputs_pkey PRIMARY KEY (workflow_uuid, function_id);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_name_key UNIQUE (name);
ALTER TABLE ONLY dbos.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (queue_id);
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (workflow_uuid, key, "offset");
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_pkey PRIMARY KEY (workflow_uuid, function_id, key);
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_pkey PRIMARY KEY (workflow_uuid, key);
ALTER TABLE ONLY dbos.workflow_input
    ADD CONSTRAINT workflow_input_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_output
    ADD CONSTRAINT workflow_output_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_pkey PRIMARY KEY (schedule_id);
ALTER TABLE ONLY dbos.workflow_schedules
    ADD CONSTRAINT workflow_schedules_schedule_name_key UNIQUE (schedule_name);
ALTER TABLE ONLY dbos.workflow_status
    ADD CONSTRAINT workflow_status_pkey PRIMARY KEY (workflow_uuid);
ALTER TABLE ONLY public.grader_jobs
    ADD CONSTRAINT grader_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.grader_migrations
    ADD CONSTRAINT grader_migrations_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.grader_schema
    ADD CONSTRAINT grader_schema_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.grader_tickets
    ADD CONSTRAINT grader_tickets_job_key UNIQUE (job);
ALTER TABLE ONLY public.grader_tickets
    ADD CONSTRAINT grader_tickets_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.grader_workers
    ADD CONSTRAINT grader_workers_pkey PRIMARY KEY (id);
CREATE INDEX idx_application_versions_owner_timestamp ON dbos.application_versions USING btree (application_name, version_timestamp DESC);
CREATE INDEX idx_application_versions_timestamp ON dbos.application_versions USING btree (version_timestamp DESC);
CREATE INDEX idx_external_objects_store_created_at ON dbos.external_objects USING btree (store_id, created_at);
CREATE INDEX idx_operation_outputs_completed_at_function_name_v2 ON dbos.operation_outputs USING btree (completed_at_epoch_ms, function_name) INCLUDE (application_name);
CREATE INDEX idx_operation_outputs_retention ON dbos.operation_outputs USING btree (retention_timestamp);
CREATE INDEX idx_workflow_input_retention ON dbos.workflow_input USING btree (retention_timestamp);
CREATE INDEX idx_workflow_output_retention ON dbos.workflow_output USING btree (retention_timestamp);
CREATE INDEX idx_workflow_status_archive_pending ON dbos.workflow_status USING btree (application_name, completed_at, workflow_uuid) WHERE (archive_pending IS TRUE);
CREATE INDEX idx_workflow_status_attributes ON dbos.workflow_status USING gin (attributes) WHERE (attributes IS NOT NULL);
CREATE INDEX idx_workflow_status_completed_at ON dbos.workflow_status USING btree (completed_at) WHERE (completed_at IS NOT NULL);
CREATE INDEX idx_workflow_status_deadline_v2 ON dbos.workflow_status USING btree (workflow_deadline_epoch_ms) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text, 'DELAYED'::text, 'SUSPENDED'::text])) AND (workflow_deadline_epoch_ms IS NOT NULL));
CREATE INDEX idx_workflow_status_delayed ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'DELAYED'::text);
CREATE INDEX idx_workflow_status_failed ON dbos.workflow_status USING btree (status, created_at) WHERE (status = ANY (ARRAY['ERROR'::text, 'CANCELLED'::text, 'MAX_RECOVERY_ATTEMPTS_EXCEEDED'::text]));
CREATE INDEX idx_workflow_status_forked_from ON dbos.workflow_status USING btree (forked_from) WHERE (forked_from IS NOT NULL);
CREATE INDEX idx_workflow_status_in_flight_v2 ON dbos.workflow_status USING btree (queue_name, status, priority, created_at) INCLUDE (application_name) WHERE (status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text]));
CREATE INDEX idx_workflow_status_object ON dbos.workflow_status USING btree (object_name, created_at) INCLUDE (application_name) WHERE (object_name IS NOT NULL);
CREATE INDEX idx_workflow_status_object_id ON dbos.workflow_status USING btree (object_id, created_at) INCLUDE (application_name) WHERE (object_id IS NOT NULL);
CREATE INDEX idx_workflow_status_parent_workflow_id ON dbos.workflow_status USING btree (parent_workflow_id) WHERE (parent_workflow_id IS NOT NULL);
CREATE INDEX idx_workflow_status_partition_dequeue_v3 ON dbos.workflow_status USING btree (queue_name, status, queue_partition_key, priority, created_at, workflow_uuid) INCLUDE (application_name) WHERE ((status = ANY (ARRAY['ENQUEUED'::text, 'PENDING'::text])) AND (queue_partition_key IS NOT NULL));
CREATE INDEX idx_workflow_status_pending ON dbos.workflow_status USING btree (created_at) WHERE (status = 'PENDING'::text);
CREATE INDEX idx_workflow_status_rate_limited ON dbos.workflow_status USING btree (queue_name, started_at_epoch_ms) WHERE (rate_limited = true);
CREATE INDEX idx_workflow_status_schedule_name ON dbos.workflow_status USING btree (schedule_name) WHERE (schedule_name IS NOT NULL);
CREATE INDEX idx_workflow_status_started_at ON dbos.workflow_status USING btree (started_at_epoch_ms) WHERE (started_at_epoch_ms IS NOT NULL);
CREATE INDEX idx_workflow_status_suspended ON dbos.workflow_status USING btree (delay_until_epoch_ms) WHERE (status = 'SUSPENDED'::text);
CREATE INDEX idx_workflow_topic ON dbos.notifications USING btree (destination_uuid, topic);
CREATE UNIQUE INDEX uq_application_versions_owner_version ON dbos.application_versions USING btree (application_name, version_name) WHERE (application_name IS NOT NULL);
CREATE UNIQUE INDEX uq_application_versions_unclaimed_version ON dbos.application_versions USING btree (version_name) WHERE (application_name IS NULL);
CREATE UNIQUE INDEX uq_workflow_status_dedup_id ON dbos.workflow_status USING btree (queue_name, deduplication_id) WHERE (deduplication_id IS NOT NULL);
CREATE INDEX workflow_status_created_at_index ON dbos.workflow_status USING btree (created_at);
CREATE INDEX grader_tickets_in_line ON public.grader_tickets USING btree (state, route, turn, number);
CREATE INDEX grader_tickets_of_owner ON public.grader_tickets USING btree (owner, route, turn);
CREATE TRIGGER dbos_notifications_trigger AFTER INSERT ON dbos.notifications FOR EACH ROW EXECUTE FUNCTION dbos.notifications_function();
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
