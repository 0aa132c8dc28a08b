# promtool test rules deploy/prometheus/alerts_test.yml
# Each case lists every alert that fires, so it also shows that the others keep quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: Busy and well
    interval: 1m
    input_series:
      - &scorer {series: 'ctm_responses_total{outcome="scored"}', values: 0+600x90}
      - &gateway {series: 'ctm_gateway_responses_total{outcome="accepted"}', values: 0+600x90}
      - &calibrator {series: 'ctm_calibrations_total{outcome="published"}', values: 0+1x90}
      - &notifier {series: 'ctm_webhook_deliveries_total{outcome="delivered"}', values: 0+1x90}
      - {series: 'ctm_ready', values: 1x90}
      - {series: 'ctm_http_request_duration_seconds_count{route="/v1/responses", status="202"}', values: 0+600x90}
      - {series: 'ctm_http_request_duration_seconds_count{route="/v1/responses", status="503"}', values: 0+6x90}
      - {series: 'ctm_lag_messages', values: 500x90}
      - {series: 'ctm_outbox_messages', values: 200x90}
      - {series: 'ctm_calibrations_total{outcome="failed"}', values: 0x9 1x80}
      - {series: 'ctm_score_latency_seconds_bucket{le="5.0"}', values: 0+590x90}
      - {series: 'ctm_score_latency_seconds_bucket{le="15.0"}', values: 0+600x90}
      - {series: 'ctm_score_latency_seconds_bucket{le="+Inf"}', values: 0+600x90}
      - {series: 'ctm_predictions_total', values: 0+600x90}
      - {series: 'ctm_predicted_score_total', values: 0+420x90}
      - {series: 'ctm_observed_score_total', values: 0+400x90}
    promql_expr_test:
      - expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 80m
        exp_samples: []

  - name: Nothing runs
    interval: 1m
    input_series:
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="CtmNoScorer"}', value: 1}
          - {labels: '{alertname="CtmNoGateway"}', value: 1}
          - {labels: '{alertname="CtmNoCalibrator"}', value: 1}
          - {labels: '{alertname="CtmNoNotifier"}', value: 1}

  - name: A process loses its servers
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_ready', values: 1x4 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="CtmNotReady"}', value: 1}

  - name: Messages expire, and an erasure waits
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_expired_messages', values: 0x9 60x50}
      - {series: 'ctm_erasures_pending', values: 1x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="CtmResponsesExpired"}', value: 1}
          - {labels: '{alertname="CtmErasureStuck"}', value: 1}

  - name: Idle
    interval: 1m
    input_series:
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_responses_total{outcome="scored"}', values: 600x90}
      - {series: 'ctm_lag_messages', values: 0x90}
      - {series: 'ctm_outbox_messages', values: 0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: Stalled
    interval: 1m
    input_series:
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_responses_total{outcome="scored"}', values: 600x90}
      - {series: 'ctm_lag_messages', values: 0+50x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="CtmScoringStalled"}', value: 1}

  - name: Kafka takes no writes
    interval: 1m
    input_series:
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_responses_total{outcome="scored"}', values: 600x90}
      - {series: 'ctm_outbox_messages', values: 40x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="CtmOutboxStuck"}', value: 1}

  - name: Slow
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_score_latency_seconds_bucket{le="5.0"}', values: 0+500x90}
      - {series: 'ctm_score_latency_seconds_bucket{le="15.0"}', values: 0+600x90}
      - {series: 'ctm_score_latency_seconds_bucket{le="+Inf"}', values: 0+600x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="CtmScoringSlow"}', value: 1}

  - name: One dead letter
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_responses_total{outcome="dead_letter"}', values: 0x9 1x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="CtmDeadLetters"}', value: 1}

  - name: Fits fail
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *notifier
      - {series: 'ctm_calibrations_total{outcome="failed"}', values: 0+1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="CtmCalibrationFailing"}', value: 1}

  - name: An old bank that no fit improves
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_bank_live_timestamp_seconds', values: -700000+0x90}
      - {series: 'ctm_calibrations_total{outcome="rejected"}', values: 0+1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="CtmBankStale"}', value: 1}

  - name: An old bank that is frozen
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_bank_live_timestamp_seconds', values: -700000+0x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples: []

  - name: Biased predictions
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_predictions_total', values: 0+600x90}
      - {series: 'ctm_predicted_score_total', values: 0+420x90}
      - {series: 'ctm_observed_score_total', values: 0+300x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="CtmPredictionsBiased"}', value: 1}

  - name: Too few predictions to tell
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_predictions_total', values: 0+10x90}
      - {series: 'ctm_predicted_score_total', values: 0+7x90}
      - {series: 'ctm_observed_score_total', values: 0+5x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples: []

  - name: Server errors
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_http_request_duration_seconds_count{route="/v1/responses", status="202"}', values: 0+600x90}
      - {series: 'ctm_http_request_duration_seconds_count{route="/v1/responses", status="503"}', values: 0+60x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="CtmGatewayErrors"}', value: 1}

  - name: A dead receiver
    interval: 1m
    input_series:
      - *scorer
      - *gateway
      - *calibrator
      - *notifier
      - {series: 'ctm_webhook_deliveries_total{outcome="failed"}', values: 0+1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="CtmWebhooksFailing"}', value: 1}
