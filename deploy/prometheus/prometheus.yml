global:
  scrape_interval: 10s
  evaluation_interval: 10s
  external_labels:
    # Where people open cleanstretch's pages. Every alert's link starts with it.
    cleanstretch_url: http://localhost:4319

rule_files:
  - recording.yml
  - alerts.yml

alerting:
  alert_relabel_configs:
    - action: labeldrop
      regex: cleanstretch_url
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # Every process: `serve`, or each gateway, worker and web replica.
  - job_name: cleanstretch
    # With --tokens, /metrics needs the read right: put a token's secret in this file, and uncomment the line.
    # authorization: {credentials_file: cleanstretch.token}
    dns_sd_configs:
      - names: [gateway, web, worker]
        type: A
        port: 4319

  - job_name: collector
    static_configs:
      - targets: ["collector:8888"]
