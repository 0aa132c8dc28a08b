apiVersion: 1
providers:
  - name: ctm-stream
    type: file
    options:
      path: /etc/grafana/dashboards
