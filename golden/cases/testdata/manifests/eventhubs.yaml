# Event Hubs, whose fake replaces the driver that signs in to Azure.
version: 1
name: readings
module: example.com/plant/readings
kind: worker

process:
  admin-port: 9090
  check-timeout: 1s
  shutdown-grace: 20s
  kill-deadline: 60s

brokers:
  hubs:
    kind: eventhubs
    timeout: 30s
    backoff-base: 250ms
    backoff-max: 5s
    jitter: 0.2

consumers:
  reading-taken:
    broker: hubs
    queue: readings
    idempotency: natural
    key: json:reading_id
    concurrency: 8
    handler-timeout: 10s
    session-timeout: 30s
    max-deliveries: 5
    backoff-base: 1s
    backoff-max: 30s
    jitter: 0.25
