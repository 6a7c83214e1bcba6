# For `promtool test rules`. Each alert must fire for the faulty server, and not for the healthy one beside it.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_stale", instance="healthy"}', values: 0x5 1 0x33}
      - {series: 'redis_script_values{key="seqno_stale", instance="faulty"}', values: 0x10 1x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoStale", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_ledger_overdue", instance="healthy"}', values: 0x5 1 0x33}
      - {series: 'redis_script_values{key="seqno_ledger_overdue", instance="faulty"}', values: 0x10 1x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoLedgerOverdue", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_replicas_overdue", instance="healthy"}', values: 0x5 1 0x33}
      - {series: 'redis_script_values{key="seqno_replicas_overdue", instance="faulty"}', values: 0x10 1x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoReplicaOverdue", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_refused_seqfull", instance="healthy"}', values: 7x40}
      - {series: 'redis_script_values{key="seqno_refused_seqfull", instance="faulty"}', values: 7x10 8x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoCounterFull", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_loaded", instance="healthy"}', values: 1x40}
      - {series: 'redis_script_values{key="seqno_loaded", instance="faulty"}', values: 1x10 0x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoNotLoaded", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_refused_tryagain", instance="healthy"}', values: 0x10 500x29}
      - {series: 'redis_script_values{key="seqno_refused_tryagain", instance="faulty"}', values: 0x10 0+50x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoCallsKeepFailing", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_wait_microseconds", instance="healthy"}', values: 0+500000x40}
      - {series: 'redis_script_values{key="seqno_wait_microseconds", instance="faulty"}', values: 0+20000000x40}
      - {series: 'redis_script_values{key="seqno_calls_waited", instance="healthy"}', values: 0+100x40}
      - {series: 'redis_script_values{key="seqno_calls_waited", instance="faulty"}', values: 0+100x40}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoSlowConfirmation", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_caught_up", instance="healthy"}', values: 0x2 1x37}
      - {series: 'redis_script_values{key="seqno_caught_up", instance="faulty"}', values: 0x40}
      - {series: 'redis_script_values{key="seqno_stale", instance="healthy"}', values: 0x40}
      - {series: 'redis_script_values{key="seqno_stale", instance="faulty"}', values: 0x40}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoReplicaNotCaughtUp", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_ledger_errors", instance="healthy"}', values: 7x40}
      - {series: 'redis_script_values{key="seqno_ledger_errors", instance="faulty"}', values: 7x10 8x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoLedgerErrors", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_counters_near_full", instance="healthy"}', values: 0x40}
      - {series: 'redis_script_values{key="seqno_counters_near_full", instance="faulty"}', values: 0x10 25x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoCounterNearFull", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_counters", instance="healthy"}', values: 8000000x40}
      - {series: 'redis_script_values{key="seqno_counters", instance="faulty"}', values: 9500000x40}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoManyCounters", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_refused_seqclosed", instance="healthy"}', values: 7x40}
      - {series: 'redis_script_values{key="seqno_refused_seqclosed", instance="faulty"}', values: 7x10 8x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoPeriodClosed", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_heals", instance="healthy"}', values: 7x40}
      - {series: 'redis_script_values{key="seqno_heals", instance="faulty"}', values: 7x10 8x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoKeysLost", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_calls_unwaited", instance="healthy"}', values: 0x10 3x29}
      - {series: 'redis_script_values{key="seqno_calls_unwaited", instance="faulty"}', values: 0+3x40}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoUnconfirmedCalls", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]

  - interval: 1m
    input_series:
      - {series: 'redis_script_values{key="seqno_skips", instance="healthy"}', values: 7x10 0x29}
      - {series: 'redis_script_values{key="seqno_skips", instance="faulty"}', values: 7x10 8x29}
    promql_expr_test:
      - expr: count by (instance) (count_over_time(ALERTS{alertname="SeqnoSkipped", alertstate="firing"}[30m]))
        eval_time: 30m
        exp_samples: [{labels: '{instance="faulty"}', value: 1}]
