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
CREATE TABLE public.grader_schema (
    version integer NOT NULL
);
CREATE TABLE public.grader_workers (
    id text NOT NULL,
    device_type text NOT NULL,
    expires double precision NOT NULL
);
INSERT INTO dbos.application_versions VALUES ('c850d0ab-6f0a-485c-846f-0a5089bbd9dc', 'job-format-1', 1798271143000, 1798271143000, 'kernel-grader');
INSERT INTO dbos.dbos_migrations VALUES (142);
INSERT INTO dbos.queues VALUES ('fa693df9-27ab-4865-b83f-a4f92abfce39', 'grade-cpu', NULL, 1, NULL, NULL, true, false, 0.1, 1798271143061, 1798271143058, 'kernel-grader', NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_input VALUES ('job:finished', '{"namedArgs":{},"positionalArgs":["finished"]}', 1798271139001);
INSERT INTO dbos.workflow_input VALUES ('job:waiting', '{"namedArgs":{},"positionalArgs":["waiting"]}', 1798271145287);
INSERT INTO dbos.workflow_output VALUES ('job:finished', 'null', NULL, 1798271144392);
INSERT INTO dbos.workflow_status VALUES ('job:finished', 'SUCCESS', 'grade_job', NULL, NULL, NULL, NULL, NULL, NULL, 'host-5330-8682a50a', 1798271138999, 1798271144392, 'job-format-1', NULL, NULL, NULL, 1, 'grade-cpu', NULL, NULL, NULL, 1798271144161, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, 1798271144392, 'null', NULL, NULL, false, 'kernel-grader', '9908b280-33ec-4d23-a553-f1a8369dcef2', NULL, NULL, NULL, NULL, NULL);
INSERT INTO dbos.workflow_status VALUES ('job:waiting', 'ENQUEUED', 'grade_job', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1798271145285, 1798271145285, 'job-format-1', NULL, NULL, NULL, 0, 'grade-cpu', NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 'portable_json', NULL, false, false, NULL, 'null', NULL, NULL, false, 'kernel-grader', '92fcfcee-67b7-47b3-953b-33c33268be7f', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.grader_jobs VALUES ('finished', 'cpu', 'host-5330-8682a50a', 0, 0, '\x7b227061796c6f616454797065223a226170706c69636174696f6e2f766e642e696e2d746f746f2b6a736f6e222c227061796c6f6164223a2265794a6664486c775a534936496d68306448427a4f69387661573474644739306279357062793954644746305a57316c626e5176646a45694c434a7a64574a715a574e30496a706265794a755957316c496a6f696333566962576c7a63326c766269357765534973496d52705a32567a6443493665794a7a614745794e5459694f694a6859574d32597a63344e4455324e5752694e7a526c5a574e6b4d5459774d544e6c596a5a6b5a475a6c4e6a677a4d4455314f54526c5a6d4577595455334f574e6c5a474d31595449795a4759795a575532596a526b496e31395853776963484a6c5a476c6a5958526c56486c775a534936496e5679626a70725a584a755a5777745a334a685a4756794f6e4a6c63335673644470324d534973496e42795a575270593246305a53493665794a325a584a6b61574e30496a6f6959574e6a5a5842305a5751694c434a745a584e7a5957646c496a6f6951577873494449675932467362484d67643256795a5342796157646f64437767615734674d5342765a69413449474e686332567a4c694973496e4e6a62334a6c5833567a496a7075645778734c434a7a593239795a5639736233646664584d694f6d353162477773496e4e6a62334a6c583268705a32686664584d694f6d353162477773496d4a68633256736157356c5833567a496a7075645778734c434a7a6347566c5a485677496a7075645778734c434a795a574e76636d51694f6d353162477773496d4e686332567a496a706265794a755957316c496a6f69624756755a33526f4d7a4d7a49697769646d56795a476c6a64434936496d466a593256776447566b496977696257567a6332466e5a53493649694973496e4268636d46746379493665794a7a614746775a534936577a4d7a4d3131394c434a335a576c6e614851694f6a41754d4377695932467362484d694f6a4973496e52706257566664584d694f6d353162477773496d78766431393163794936626e56736243776961476c6e6146393163794936626e56736243776962575668626c393163794936626e5673624377695a6d787662334a6664584d694f6d353162477773496e4e68625842735a584e6664584d694f6c74644c434a6f5957356b63326868613255694f6d353162477773496e4e7458324e7362324e725832316f65694936626e567362437769643239796179493665794a6c624756745a573530637949364d7a4d7a4c434a696558526c637949364d6a59324e4377695a6d787663484d694f6a4d7a4d333073496d35766447567a496a70625853776963484a765a6d6c735a534936626e5673624831644c434a6a62323177624756305a5349365a6d467363325573496e4a68626d7468596d786c496a706d5957787a5a537769645735795957357259574a735a53493657794a305a584e30494731765a4755734948646f61574e6f49476470646d567a4947357649484e6a62334a6c496977696347467964476c6862446f67633239745a53426a59584e6c637942335a584a6c49473576644342796457346958537769636d56776247463558334e6c5a5751694f6d353162477773496d35766447567a496a7062585377696247396e496a6f69496977696333566962576c7a63326c766269493665794a755957316c496a6f696333566962576c7a63326c766269357765534973496e4e6f595449314e694936496d4668597a5a6a4e7a67304e5459315a4749334e47566c593251784e6a41784d3256694e6d526b5a6d55324f444d774e5455354e47566d595442684e5463355932566b597a56684d6a4a6b5a6a4a6c5a545a694e4751696653776963484a76596d786c6253493665794a755957316c496a6f69636d567364534973496e4e6f595449314e694936496a55775a54686b5a47526c4d6a42684e445a694d474e684d7a6b7a4e446b334d4451314d4449314d474a6d5a4467785a47566a4d6a4a6b5a4467784f5445304e546b784d5445314d6a59325a575a6d5a4467784d4759694c434a6d62334a74595851694f694a7559585270646d55694c434a79595735726157356e496a6f695a3256766257566862694a394c434a76634852706232357a496a7037496d31765a4755694f694a305a584e30496977695a47563261574e6c496a6f6959334231496977695932467a5a584d694f6c7369624756755a33526f4d7a4d7a496c3073496e527062575676645851694f6d353162477773496d316c62573979655639736157317064434936626e5673624377696332566c5a434936626e567362437769643246796256396a59574e6f5a5349365a6d467363325573496d527063324e68636d51694f6e527964575573496d4e7362324e72496a6f696233563063326c6b5a534973496d4673624739335833646c5957746661584e766247463061573975496a706d5957787a5a5377695932397463476c735a56396a59574e6f5a5349365a6d467363325573496e567a5a5849694f694a685a4745694c434a71623249694f694a6d615735706332686c5a434a394c434a6f62334e30496a7037496d526c646d6c6a5a534936496d4e7764534973496d526c646d6c6a5a5639306558426c496a6f6959334231496977695a484a70646d5679496a7075645778734c434a6a64575268496a7075645778734c434a3062334a6a61434936496a49754d544d754d43746a634855694c434a776558526f623234694f69497a4c6a45784c6a63694c434a725a584a755a5777694f6949774c6a41754d434973496d3930614756795832647764563977636d396a5a584e7a5a584d694f6a42394c434a6a6247396a61794936626e5673624377695932567062476c755a334d694f6d353162477773496d6c7a6232786864476c766269493665794a7359586c6c636e4d694f6c7369626d46745a584e7759574e6c63794973496e567564584e6c5a463931615751694c434a735957356b6247396a61794973496e4e6c59324e76625841694c434a7962476c746158527a496c3073496d317063334e70626d63694f6e73695932647962335677496a6f69626d386759326479623356774948597949486470644767676447686c4947316c625739796553426a62323530636d39736247567949476c7a4947526c6247566e5958526c5a434a394c434a6e5958427a496a706258583073496d64795957526c636c39325a584a7a61573975496a6f694d4334784c6a41694c434a6b5958526c496a6f694d6a41794e6930784d6930794e6c51774e7a6f304e546f304e4373774d446f774d434973496e6468624778666332566a6232356b637949364d4334784e7a6c3966513d3d222c227369676e617475726573223a5b7b226b65796964223a2239306531336433373463366364616164313563663732346266363032656230613163323936313462353839326632363032356337366439346234356532303531222c22736967223a2264765a707433483568792b5770644b473961514b4f565a4d574949546242654973324569664954713057494c4e6b33785172503071586e596546694e7841377064574c3957794950466f34574d356e42496d4f6241413d3d227d5d7d0a', '\xda4e344b4d47470d746128a39138e5f33121f72b78b08cace9a6efae495485b9', '\x7b22666f726d6174223a312c226e616d65223a227375626d697373696f6e2e7079222c22666f6c646572223a66616c73652c2266696c6573223a7b227375626d697373696f6e2e7079223a225a47566d49484a6c6248556f65437767623356304b546f4b49434167494739316443356a62334235587968344c6e646f5a584a6c4b486767506941774c4341774b536b4b227d2c2270726f626c656d223a2272656c75222c226465766963655f74797065223a22637075222c226f7074696f6e73223a7b226d6f6465223a2274657374222c22646576696365223a226175746f222c226361736573223a5b226c656e677468333333225d2c2274696d656f7574223a6e756c6c2c226d656d6f72795f6c696d6974223a6e756c6c2c2273656564223a6e756c6c2c227761726d5f6361636865223a66616c73652c2264697363617264223a747275652c22636c6f636b223a226f757473696465222c22616c6c6f775f7765616b5f69736f6c6174696f6e223a66616c73652c22636f6d70696c655f6361636865223a747275652c2275736572223a22616461222c226a6f62223a2266696e6973686564227d7d');
INSERT INTO public.grader_jobs VALUES ('waiting', 'cpu', NULL, 0, 0, NULL, NULL, '\x7b22666f726d6174223a312c226e616d65223a2272656c75222c22666f6c646572223a747275652c2266696c6573223a7b227375626d697373696f6e2e7079223a225a47566d49484a6c6248556f65437767623356304b546f4b49434167494739316443356a62334235587968344c6e646f5a584a6c4b486767506941774c4341774b536b4b227d2c2270726f626c656d223a2272656c75222c226465766963655f74797065223a22637075222c226f7074696f6e73223a7b226d6f6465223a2274657374222c22646576696365223a226175746f222c226361736573223a5b226c656e677468333333225d2c2274696d656f7574223a3230302e302c226d656d6f72795f6c696d6974223a383139322c2273656564223a6e756c6c2c227761726d5f6361636865223a66616c73652c2264697363617264223a747275652c22636c6f636b223a226f757473696465222c22616c6c6f775f7765616b5f69736f6c6174696f6e223a66616c73652c22636f6d70696c655f6361636865223a747275652c2275736572223a22626f62222c226a6f62223a2277616974696e67227d7d');
INSERT INTO public.grader_schema VALUES (1);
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
ALTER TABLE ONLY public.grader_schema
    ADD CONSTRAINT grader_schema_pkey PRIMARY KEY (version);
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
CREATE TRIGGER dbos_notifications_trigger AFTER INSERT ON dbos.notifications FOR EACH ROW EXECUTE FUNCTION dbos.notifications_function();
ALTER TABLE ONLY dbos.notifications
    ADD CONSTRAINT notifications_destination_uuid_fkey FOREIGN KEY (destination_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.streams
    ADD CONSTRAINT streams_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events_history
    ADD CONSTRAINT workflow_events_history_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY dbos.workflow_events
    ADD CONSTRAINT workflow_events_workflow_uuid_fkey FOREIGN KEY (workflow_uuid) REFERENCES dbos.workflow_status(workflow_uuid) ON UPDATE CASCADE ON DELETE CASCADE;
