# These expect the jobs streamnb-learner and streamnb-scorer. docs/guides/operations.md says what to do.
groups:
  - name: streamnb
    rules:
      - alert: StreamnbLearnerDown
        expr: absent(up{job="streamnb-learner"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The learner is down, so the model is not changing.

      - alert: StreamnbNoLeader
        expr: max by (job) (streamnb_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No standby learner leads, so the model is not changing.

      - alert: StreamnbScorersDown
        # A scorer that is still waiting for a model is up, but has no version.
        expr: absent(streamnb_model_version{job="streamnb-scorer"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scorer is running with a model.

      - alert: StreamnbSourceDown
        expr: streamnb_source_down == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach a source."

      - alert: StreamnbCheckpointStalled
        expr: streamnb_checkpoint_age_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has made no checkpoint for five minutes."

      - alert: StreamnbFallingBehind
        # Each scorer reports the whole group's lag, hence the max.
        expr: |
          sum by (job, topic) (max by (job, topic, partition) (streamnb_lag_records)) > 10000
          and
          sum by (job, topic) (max by (job, topic, partition) (deriv(streamnb_lag_records[10m]))) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is falling behind on {{ $labels.topic }}."

      - alert: StreamnbScorerStale
        expr: |
          streamnb_model_version{job="streamnb-scorer"}
            < scalar(max(streamnb_model_version{job="streamnb-learner"} offset 5m))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a model that is over five minutes behind."

      - alert: StreamnbRejectingRecords
        expr: |
          sum by (job) (rate(streamnb_events_total{outcome="rejected"}[10m]))
            / sum by (job) (rate(streamnb_events_total{outcome=~"scored|rejected"}[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejects over 1% of its records."

      - alert: StreamnbWorseThanGuessing
        expr: |
          streamnb_accuracy{job="streamnb-learner", window="recent"}
            < streamnb_baseline{job="streamnb-learner", window="recent"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Recent accuracy is below that of always guessing the majority.

      - alert: StreamnbFeatureOverflowing
        expr: increase(streamnb_overflows_total{job="streamnb-learner"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The feature {{ $labels.feature }} is past its cap on distinct values."

      - alert: StreamnbDataChanged
        expr: max by (job, kind, field) (streamnb_alert{kind=~"missing|new_field|shift|rejections"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The input of {{ $labels.job }} has changed: {{ $labels.kind }} {{ $labels.field }}"

      - alert: StreamnbModelChanged
        expr: max by (job, kind) (streamnb_alert{kind=~"predictions|labels|quality"})
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} sees a change in its {{ $labels.kind }}."

      - alert: StreamnbRankingByChance
        # With a rare class, accuracy cannot show this.
        expr: streamnb_roc_auc{job="streamnb-learner", window="recent"} < 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Recent scores rank the positive class no better than chance.
