//resgen:optional

package sqlstore

// WebhooksTable holds each webhook's events: those waiting to be handled, those that were dead-lettered, and the ids
// of handled ones.
var WebhooksTable = Table{"resgen_webhooks", `CREATE TABLE resgen_webhooks (
    service     TEXT    NOT NULL,
    webhook     TEXT    NOT NULL,
    event_id    TEXT    NOT NULL,
    headers     TEXT    NOT NULL, -- a JSON object of strings; emptied once the event is handled, as body is
    body        BYTEA   NOT NULL,
    recorded_at BIGINT  NOT NULL,
    due_at      BIGINT,           -- nobody takes the event before this; NULL once it is handled or dead-lettered
    claim       TEXT,             -- a random id of the fetch that has it
    fetches     INTEGER NOT NULL DEFAULT 0,
    deliveries  INTEGER NOT NULL DEFAULT 0, -- the fetches that count against max-deliveries
    handled_at  BIGINT,
    dead_at     BIGINT,
    reason      TEXT,
    PRIMARY KEY (service, webhook, event_id)
);
CREATE INDEX resgen_webhooks_due ON resgen_webhooks (service, webhook, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX resgen_webhooks_handled ON resgen_webhooks (service, webhook, handled_at) WHERE handled_at IS NOT NULL;
CREATE INDEX resgen_webhooks_dead ON resgen_webhooks (service, webhook, dead_at) WHERE dead_at IS NOT NULL;`}
