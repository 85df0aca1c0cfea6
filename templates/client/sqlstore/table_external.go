//resgen:optional

package sqlstore

// ExternalTable holds message keys and handler outcomes for consumers whose idempotency mode is external.
var ExternalTable = Table{"resgen_external", `CREATE TABLE resgen_external (
    service     TEXT    NOT NULL,
    consumer    TEXT    NOT NULL,
    message_key TEXT    COLLATE "C" NOT NULL,
    attempt     TEXT    NOT NULL, -- a random id of the attempt that has the key
    takeover_at BIGINT,           -- NULL once completed
    outcome     BYTEA,
    recorded_at BIGINT  NOT NULL,
    PRIMARY KEY (service, consumer, message_key)
);
CREATE INDEX resgen_external_age ON resgen_external (service, consumer, recorded_at);`}
