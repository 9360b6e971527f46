# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy system, catching up on a backlog, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="streamnb-learner", instance="l"}', values: 1x10 0 0 1x50}
      - {series: 'streamnb_leader{job="streamnb-learner", instance="l"}', values: 1x10 0x50}
      - {series: 'streamnb_leader{job="streamnb-learner", instance="m"}', values: 0x11 1x49}
      - {series: 'streamnb_model_version{job="streamnb-learner", instance="l"}', values: 50+100x60}
      - {series: 'streamnb_model_version{job="streamnb-scorer", instance="a"}', values: 0+100x60}
      - {series: 'streamnb_source_down{job="streamnb-learner", instance="l"}', values: 0x10 1 0x50}
      - {series: 'streamnb_checkpoint_age_seconds{job="streamnb-learner"}', values: 30x60}
      - {series: 'streamnb_lag_records{job="streamnb-learner", topic="e"}', values: 900000-1000x60}
      - {series: 'streamnb_lag_records{job="streamnb-scorer", instance="a"}', values: 6000+10x60}
      - {series: 'streamnb_lag_records{job="streamnb-scorer", instance="b"}', values: 6000+10x60}
      - {series: 'streamnb_events_total{job="streamnb-learner", outcome="scored"}', values: 0+1000x60}
      - {series: 'streamnb_events_total{job="streamnb-learner", outcome="rejected"}', values: 0+5x60}
      - {series: 'streamnb_accuracy{job="streamnb-learner", window="recent"}', values: 0.9x60}
      - {series: 'streamnb_baseline{job="streamnb-learner", window="recent"}', values: 0.7x60}
      - {series: 'streamnb_overflows_total{job="streamnb-learner", feature="f"}', values: 7x60}
      - {series: 'streamnb_roc_auc{job="streamnb-learner", window="recent"}', values: 0.9x20 0.4x9 0.9x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: processes that are down, or have no model
    interval: 1m
    input_series:
      - {series: 'up{job="streamnb-learner", instance="l"}', values: 0x10}
      - {series: 'up{job="streamnb-scorer", instance="a"}', values: 1x10}
    alert_rule_test:
      - alertname: StreamnbLearnerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The learner is down, so the model is not changing."}
      - alertname: StreamnbScorersDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamnb-scorer}
            exp_annotations: {summary: No scorer is running with a model.}

  - name: learners that all follow
    interval: 1m
    input_series:
      - {series: 'streamnb_leader{job="streamnb-learner", instance="l"}', values: 0x10}
    alert_rule_test:
      - alertname: StreamnbNoLeader
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamnb-learner}
            exp_annotations: {summary: "No standby learner leads, so the model is not changing."}

  - name: an outage
    interval: 1m
    input_series:
      - {series: 'streamnb_source_down{instance="l"}', values: 1x10}
      - {series: 'streamnb_checkpoint_age_seconds{instance="l"}', values: 0+60x10}
    alert_rule_test:
      - alertname: StreamnbSourceDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: l}
            exp_annotations: {summary: l cannot reach a source.}
      - alertname: StreamnbCheckpointStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, instance: l}
            exp_annotations: {summary: l has made no checkpoint for five minutes.}

  - name: scorers that do not keep up
    interval: 1m
    input_series:
      - series: 'streamnb_lag_records{job="streamnb-scorer", topic="events", partition="0"}'
        values: 9000+1000x30
      - {series: 'streamnb_model_version{job="streamnb-learner", instance="l"}', values: 0+100x30}
      - {series: 'streamnb_model_version{job="streamnb-scorer", instance="a"}', values: 0+100x30}
      - {series: 'streamnb_model_version{job="streamnb-scorer", instance="b"}', values: 100x30}
    alert_rule_test:
      - alertname: StreamnbFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamnb-scorer, topic: events}
            exp_annotations: {summary: streamnb-scorer is falling behind on events.}
      - alertname: StreamnbScorerStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamnb-scorer, instance: b}
            exp_annotations: {summary: b has a model that is over five minutes behind.}

  - name: data that has gone wrong
    interval: 1m
    input_series:
      - {series: 'streamnb_events_total{job="streamnb-learner", outcome="scored"}', values: 0x40}
      - {series: 'streamnb_events_total{job="streamnb-learner", outcome="rejected"}', values: 0+9x40}
      - {series: 'streamnb_accuracy{job="streamnb-learner", window="recent"}', values: 0.5x40}
      - {series: 'streamnb_baseline{job="streamnb-learner", window="recent"}', values: 0.7x40}
      - {series: 'streamnb_overflows_total{job="streamnb-learner", feature="url"}', values: 1+1x40}
    alert_rule_test:
      - alertname: StreamnbRejectingRecords
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamnb-learner}
            exp_annotations: {summary: streamnb-learner rejects over 1% of its records.}
      - alertname: StreamnbWorseThanGuessing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamnb-learner, window: recent}
            exp_annotations:
              summary: Recent accuracy is below that of always guessing the majority.
      - alertname: StreamnbFeatureOverflowing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamnb-learner, feature: url}
            exp_annotations: {summary: The feature url is past its cap on distinct values.}

  - name: what the watcher raises, once for all scorers
    interval: 1m
    input_series:
      - {series: 'streamnb_alert{job="s", instance="a", kind="shift", field="amount"}', values: 1x9 stale}
      - {series: 'streamnb_alert{job="s", instance="b", kind="shift", field="amount"}', values: 1x9 stale}
      - {series: 'streamnb_alert{job="l", kind="labels", field="label"}', values: 1x9}
      - {series: 'streamnb_roc_auc{job="streamnb-learner", window="recent"}', values: 0.4x70}
    alert_rule_test:
      - alertname: StreamnbDataChanged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, kind: shift, field: amount}
            exp_annotations: {summary: "The input of s has changed: shift amount"}
      - {alertname: StreamnbDataChanged, eval_time: 11m, exp_alerts: []}
      - alertname: StreamnbModelChanged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: l, kind: labels}
            exp_annotations: {summary: l sees a change in its labels.}
      - alertname: StreamnbRankingByChance
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: streamnb-learner, window: recent}
            exp_annotations: {summary: Recent scores rank the positive class no better than chance.}
