# Prometheus alert rules for the figures that redis_exporter.lua exports.
groups:
  - name: seqno
    rules:
      - alert: SeqnoStale
        expr: redis_script_values{key="seqno_stale"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The server may have missed numbers, and answers SEQSTALE. See "Restore" in the operations guide.

      - alert: SeqnoLedgerOverdue
        expr: redis_script_values{key="seqno_ledger_overdue"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The ledger's disk does not confirm writes, so calls get TRYAGAIN. Look for a full or stalled volume.

      - alert: SeqnoReplicaOverdue
        expr: redis_script_values{key="seqno_replicas_overdue"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica does not confirm, so calls get TRYAGAIN. The server's log names it.

      - alert: SeqnoCounterFull
        expr: increase(redis_script_values{key="seqno_refused_seqfull"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A counter has reached its end, and its calls get SEQFULL. SEQNO.SCAN 0 NEARFULL finds it.

      - alert: SeqnoNotLoaded
        expr: redis_script_values{key="seqno_loaded"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The server runs without seqno. Add the loadmodule line, and restart it.

      - alert: SeqnoCallsKeepFailing
        expr: increase(redis_script_values{key="seqno_refused_tryagain"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls have had TRYAGAIN for longer than a failover takes. Look at the disk and the replicas.

      - alert: SeqnoSlowConfirmation
        expr: |
          rate(redis_script_values{key="seqno_wait_microseconds"}[5m])
            / ignoring (key) rate(redis_script_values{key="seqno_calls_waited"}[5m]) > 100000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls that wait for the disk and the replicas wait over 100 ms on average.

      - alert: SeqnoReplicaNotCaughtUp
        expr: |
          redis_script_values{key="seqno_caught_up"} == 0
            unless ignoring (key) redis_script_values{key="seqno_stale"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: This replica lacks some of its primary's marks. Promoted now, it would answer SEQSTALE.

      - alert: SeqnoLedgerErrors
        expr: increase(redis_script_values{key="seqno_ledger_errors"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The ledger could not be written, or another server's marks could not be read. The server's log has the cause.

      - alert: SeqnoCounterNearFull
        expr: redis_script_values{key="seqno_counters_near_full"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A counter is past 80% of its range. See "A counter near its end" in the operations guide.

      # 90% of the default seqno.max-counters. Change it with that setting.
      - alert: SeqnoManyCounters
        expr: redis_script_values{key="seqno_counters"} > 9000000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The ledger nears seqno.max-counters, at which new counters are refused.

      - alert: SeqnoPeriodClosed
        expr: increase(redis_script_values{key="seqno_refused_seqclosed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Calls get SEQCLOSED. Look at the server's clock, and at callers that pass AT.

      - alert: SeqnoKeysLost
        expr: increase(redis_script_values{key="seqno_heals"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Counters' keys were missing or too low, and were healed. Something evicts, deletes or loses data.

      - alert: SeqnoUnconfirmedCalls
        expr: increase(redis_script_values{key="seqno_calls_unwaited"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Numbers taken in MULTI or scripts leave before the replicas have them, and a failover could repeat those.

      - alert: SeqnoSkipped
        expr: increase(redis_script_values{key="seqno_skips"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: Counters skipped numbers. See "Explain a jump" in the operations guide.
