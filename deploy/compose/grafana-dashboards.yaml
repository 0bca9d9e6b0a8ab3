apiVersion: 1
providers:
  - name: rowbridge
    type: file
    options:
      path: /etc/grafana/dashboards
