//resgen:optional

package sqlstore

// InboxTable holds the keys of handled messages, for consumers whose idempotency mode is inbox.
var InboxTable = Table{"resgen_inbox", `CREATE TABLE resgen_inbox (
    service     TEXT    NOT NULL,
    consumer    TEXT    NOT NULL,
    message_key TEXT    COLLATE "C" NOT NULL,
    recorded_at BIGINT  NOT NULL,
    PRIMARY KEY (service, consumer, message_key)
) /* WITHOUT ROWID */;
CREATE INDEX resgen_inbox_age ON resgen_inbox (service, consumer, recorded_at);`}
