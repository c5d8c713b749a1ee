apiVersion: 1
providers:
  - name: cleanstretch
    folder: cleanstretch
    type: file
    options:
      path: /etc/grafana/dashboards
