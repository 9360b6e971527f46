# Pods read these when they start: restart them after a change.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamnb-cluster
data:
  KAFKA_SERVERS: kafka.example.com:9093
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamnb-settings
data:
  streamnb.toml: |
    # For the learner and the scorers alike. streamnb fills in each variable from the environment.
    sources = ["kafka://${KAFKA_SERVERS}/events"]
    id = "id"
    listen = "0.0.0.0:8000"
    log_format = "json"

    [kafka]
    security.protocol = "SASL_SSL"
    sasl.mechanism = "SCRAM-SHA-512"
    sasl.username = "${KAFKA_USERNAME}"
    sasl.password = "${KAFKA_PASSWORD}"
    ssl.ca.location = "/etc/streamnb/kafka/ca.pem"
