apiVersion: 1
providers:
  - {name: esci, type: file, options: {path: /etc/grafana/dashboards}}
