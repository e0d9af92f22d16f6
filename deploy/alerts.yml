groups:
  - name: kld
    rules:
      - alert: KldDown
        expr: up{job="kld"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: KldDatabaseUnavailable
        expr: sum by (instance) (rate(kld_http_request_duration_seconds_count{code="503"}[2m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach PostgreSQL. Applies give up after about two minutes."
      - alert: KldDiskFull
        expr: sum(kld_http_request_duration_seconds_count{code="507"} unless kld_http_request_duration_seconds_count offset 10m) > 0
          or sum(increase(kld_http_request_duration_seconds_count{code="507"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: PostgreSQL's disk is full, and writes are refused.
      - alert: KldInternalErrors
        expr: sum by (instance) (increase(kld_http_request_duration_seconds_count{code="500"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Requests failed on {{ $labels.instance }}; its log has the cause."
      - alert: KldSaveKept
        expr: sum(increase(kld_kept_saves_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A save could not be merged, so resources may be unrecorded. `kl audit --action recovery` names the state, and `kl recover` merges it.
      - alert: KldMostPlansFallBack
        expr: sum(increase(kld_scoped_plans_total{mode="full"}[6h])) > 10
          and sum(increase(kld_scoped_plans_total{mode="full"}[6h])) / sum(increase(kld_scoped_plans_total[6h])) > 0.25
        labels: {severity: info}
        annotations:
          summary: Over a quarter of plans run on the whole state. The dashboard shows the reasons.
      - alert: KldCacheTooSmall
        expr: rate(kld_graph_cache_evictions_total[15m]) > 0.1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} keeps reloading graphs; raise --cache-size."
      - alert: KldPoolExhausted
        expr: rate(kld_db_connection_wait_seconds_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests on {{ $labels.instance }} wait for connections; raise pool_max_conns, or add a daemon."
      - alert: KldBusy
        expr: sum by (instance) (rate(kld_admission_refusals_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns requests away after they have waited. The dashboard shows the lanes and the routes."
      # Every daemon counts the drift of the whole database, so these take the maximum and not the sum.
      - alert: KldDriftStays
        expr: max(kld_drifted_instances) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: There has been known drift for a day. `kl drift --list` shows that of a state, and `kl apply` undoes it.
      - alert: KldDriftChecksOld
        expr: max(kld_drift_oldest_check_age_seconds) > 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Something has not been checked for drift in a week. See whether the scheduled `kl drift` fails, or needs a larger budget.
      - alert: KldDriftNeverChecked
        expr: max(kld_drift_unchecked_instances) > 0
        for: 7d
        labels: {severity: info}
        annotations:
          summary: For a week, some instances have never been checked for drift. Schedule `kl drift` for every state.
