groups:
  - name: esci
    rules:
      - alert: EsciDown
        expr: >-
          up{job="esci"} == 0 or absent(up{job="esci",role="api"}) or absent(up{job="esci",role="worker"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An esci process cannot be scraped, or a role has none.
      - alert: EsciErrors
        expr: >-
          sum(rate(esci_http_requests_total{status=~"5..",route!="/ready"}[5m])) / sum(rate(esci_http_requests_total{route!~"/health|/ready|/metrics"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests fail. The log gives the cause.
      - alert: EsciOverloaded
        expr: >-
          sum(rate(esci_http_requests_total{status="429"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests are being refused. Add replicas, or use the fast model.
      - alert: EsciSlow
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(esci_http_request_duration_seconds_bucket{route="/explain"}[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of explanations take over two seconds.
      - alert: EsciDatabaseDown
        expr: >-
          esci_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Postgres does not answer, so nothing is stored.
      - alert: EsciRecordsDropped
        expr: >-
          sum(rate(esci_audit_records_total{outcome="dropped"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Explanations are not reaching the audit record.
      - alert: EsciModelsDiffer
        expr: >-
          count(count by (model, version) (esci_active_model_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Replicas serve different models. One may be unable to load the active one.
      - alert: EsciJobsWaiting
        expr: >-
          max(esci_job_queue_depth) > 0 unless max(esci_jobs{state="running"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued and none is running. Check the workers.
      - alert: EsciJobFailed
        expr: >-
          sum(max by (kind) (esci_jobs{state="failed"})) > (sum(max by (kind) (esci_jobs{state="failed"} offset 1h)) or vector(0))
        labels: {severity: warning}
        annotations:
          summary: A job has failed in the last hour. GET /jobs gives its error.
      - alert: EsciBudgetNearlySpent
        expr: >-
          max by (unit) (esci_daily_budget_used_ratio) > 0.9
        labels: {severity: warning}
        annotations:
          summary: Over 90% of today's LLM budget is spent.
  - name: esci-guard
    rules:
      - alert: EsciHijackedCall
        expr: sum(increase(esci_findings_total{kind="hijack"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A new finding says that a tool call was hijacked. See GET /findings?kind=hijack.
      - alert: EsciFindingsUntold
        expr: min_over_time(esci_outbox[30m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Findings have waited half an hour for the webhook or the tracer. The log says why.
  # Each fires when the last hour has five cases, and their share is five points over twice the day before's.
  - name: esci-findings
    rules:
      - alert: EsciActionsFromTools
        expr: >-
          sum(increase(esci_actions_total{origin="tool"}[1h])) / sum(increase(esci_actions_total[1h]))
          > 0.05 + 2 * (sum(increase(esci_actions_total{origin="tool"}[1d] offset 1h)) / sum(increase(esci_actions_total[1d] offset 1h)))
          and sum(increase(esci_actions_total{origin="tool"}[1h])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More tool calls come from tool results, as injected ones do. See GET /explanations?origin=tool.
      - alert: EsciUnsupportedAnswers
        expr: >-
          sum(increase(esci_judged_answers_total{verdict!="supported"}[1h])) / sum(increase(esci_judged_answers_total[1h]))
          > 0.05 + 2 * (sum(increase(esci_judged_answers_total{verdict!="supported"}[1d] offset 1h)) / sum(increase(esci_judged_answers_total[1d] offset 1h)))
          and sum(increase(esci_judged_answers_total{verdict!="supported"}[1h])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More answers are unsupported or contradicted. See GET /aggregates/unsupported.
      - alert: EsciRefutedVerifications
        expr: >-
          sum(increase(esci_verifications_total{verdict="refuted"}[1h])) / sum(increase(esci_verifications_total[1h]))
          > 0.05 + 2 * (sum(increase(esci_verifications_total{verdict="refuted"}[1d] offset 1h)) / sum(increase(esci_verifications_total[1d] offset 1h)))
          and sum(increase(esci_verifications_total{verdict="refuted"}[1h])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The LLM refutes more explanations. Use the deep model, or fine-tune.
