//resgen:optional

package sqlstore

// RequestsTable holds the idempotency keys of incoming API requests, and their responses.
var RequestsTable = Table{"resgen_requests", `CREATE TABLE resgen_requests (
    service     TEXT NOT NULL,
    component   TEXT NOT NULL,
    caller      TEXT COLLATE "C" NOT NULL, -- a digest, since a caller may be known by a credential
    request_key TEXT COLLATE "C" NOT NULL,
    fingerprint TEXT NOT NULL, -- a digest of the method, target and body
    attempt     TEXT NOT NULL, -- a random id of the request that has the key
    takeover_at BIGINT, -- NULL once the response is stored, and 0 after a failure
    status      INTEGER,
    headers     TEXT, -- a JSON object of lists; NULL if the response was too large to keep
    body        BYTEA,
    recorded_at BIGINT NOT NULL,
    PRIMARY KEY (service, component, caller, request_key)
);
CREATE INDEX resgen_requests_age ON resgen_requests (service, component, recorded_at);`}
