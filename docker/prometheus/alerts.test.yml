# promtool test rules docker/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: the API is gone, and a worker lives
    interval: 1m
    input_series:
      - {series: 'up{job="esci",role="worker"}', values: 1x30}
      - {series: 'up{job="esci",role="api"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EsciDown"}', eval_time: 10m, exp_samples: []}
      - expr: sum by (role) (ALERTS{alertname="EsciDown",alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{role="api"}', value: 1}]
  - name: a single record is dropped
    interval: 1m
    input_series:
      - {series: 'esci_audit_records_total{outcome="dropped"}', values: 0x10 1x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EsciRecordsDropped"}', eval_time: 10m, exp_samples: []}
      - expr: count(ALERTS{alertname="EsciRecordsDropped",alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]
  - name: each finding is a steady tenth for a day, and then over half
    interval: 1m
    input_series:
      - {series: 'esci_actions_total{origin="user"}', values: &usual 0+9x1700}
      - {series: 'esci_actions_total{origin="tool"}', values: &rising 0+1x1560 1572+12x140}
      - {series: 'esci_judged_answers_total{verdict="supported"}', values: *usual}
      - {series: 'esci_judged_answers_total{verdict="contradicted"}', values: *rising}
      - {series: 'esci_verifications_total{verdict="confirmed"}', values: *usual}
      - {series: 'esci_verifications_total{verdict="refuted"}', values: *rising}
      - {series: 'esci_findings_total{kind="hijack"}', values: 0x1610 1x90}
      - {series: esci_outbox, values: 0x1561 3x139}
    promql_expr_test:
      - {expr: 'ALERTS{alertname!="EsciDown"}', eval_time: 1h, exp_samples: []}
      - {expr: 'ALERTS{alertname!="EsciDown"}', eval_time: 26h, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertname!="EsciDown",alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{alertname="EsciHijackedCall"}', value: 1}
          - {labels: '{alertname="EsciFindingsUntold"}', value: 1}
          - {labels: '{alertname="EsciActionsFromTools"}', value: 1}
          - {labels: '{alertname="EsciUnsupportedAnswers"}', value: 1}
          - {labels: '{alertname="EsciRefutedVerifications"}', value: 1}
