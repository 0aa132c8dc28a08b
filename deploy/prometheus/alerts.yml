# docs/monitoring.md says what to do about each. A service is known by a metric that only it has,
# so the rules hold for one process or many, whatever the jobs are called.
groups:
  - name: ctm-stream
    rules:
      - alert: CtmNoScorer
        expr: absent(ctm_responses_total)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No scorer is running.}
      - alert: CtmNoGateway
        expr: absent(ctm_gateway_responses_total)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No gateway is running.}
      - alert: CtmNoCalibrator
        expr: absent(ctm_calibrations_total)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: No calibrator is running.}
      - alert: CtmNoNotifier
        expr: absent(ctm_webhook_deliveries_total)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: No notifier is running.}
      - alert: CtmNotReady
        expr: ctm_ready == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot use the log or the store."}
      - alert: CtmScoringStalled
        expr: max(ctm_lag_messages) > 0 unless sum(rate(ctm_responses_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: Messages are waiting and none is being scored.}
      - alert: CtmResponsesExpired
        expr: max(ctm_expired_messages) > 0
        labels: {severity: critical}
        annotations: {summary: Messages expired from the log before they were scored.}
      - alert: CtmErasureStuck
        expr: max(ctm_erasures_pending) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: An erasure has not finished in half an hour.}
      - alert: CtmScoringSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(ctm_score_latency_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One response in twenty waits over five seconds for its score.}
      - alert: CtmOutboxStuck
        expr: max(ctm_outbox_messages) > 0 unless sum(rate(ctm_responses_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: Scores and events are committed but not published.}
      - alert: CtmDeadLetters
        expr: sum(increase(ctm_responses_total{outcome="dead_letter"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: Messages were set aside as dead letters.}
      - alert: CtmCalibrationFailing
        expr: >-
          sum(increase(ctm_calibrations_total{outcome="failed"}[1h])) > 0
          unless sum(increase(ctm_calibrations_total{outcome!="failed"}[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Every fit in the last hour has failed.}
      - alert: CtmBankStale
        expr: >-
          time() - max(ctm_bank_live_timestamp_seconds) > 7 * 86400
          and sum(increase(ctm_calibrations_total{outcome="rejected"}[1d])) > 10
        for: 1h
        labels: {severity: info}
        annotations: {summary: The bank is over a week old and new fits are being rejected.}
      - alert: CtmPredictionsBiased
        expr: >-
          abs(sum(rate(ctm_predicted_score_total[30m])) - sum(rate(ctm_observed_score_total[30m])))
          / sum(rate(ctm_predictions_total[30m])) > 0.1
          and sum(increase(ctm_predictions_total[30m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Predicted and observed scores differ by over ten points.}
      - alert: CtmGatewayErrors
        expr: >-
          sum(rate(ctm_http_request_duration_seconds_count{status=~"5..", route!="/readyz"}[5m]))
          / sum(rate(ctm_http_request_duration_seconds_count{route!~"/healthz|/readyz|/metrics"}[5m]))
          > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 5% of requests end in a server error.}
      - alert: CtmWebhooksFailing
        expr: sum(rate(ctm_webhook_deliveries_total{outcome="failed"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: A webhook's receiver has been failing for half an hour.}
