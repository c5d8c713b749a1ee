# Each receiver posts to port 5001 of the Docker host until you put your pager or chat in its place.
route:
  receiver: team
  group_by: [alertname, agent, environment, detector]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    # Eval cases provoke crossings on purpose.
    - matchers: [environment="eval"]
      receiver: nobody
    - matchers: [severity="page", environment="staging"]
      receiver: staging
      group_wait: 0s
      group_interval: 30s
      repeat_interval: 1h
    # Every other page: production, an environment that the policy does not name, and the pipeline itself.
    - matchers: [severity="page"]
      receiver: production
      group_wait: 0s
      group_interval: 30s
      repeat_interval: 1h

receivers:
  # A crossing's alert ends with time, which does not mean that anyone has dealt with it.
  - name: production
    webhook_configs:
      - url: http://host.docker.internal:5001/production
        send_resolved: false
  - name: staging
    webhook_configs:
      - url: http://host.docker.internal:5001/staging
        send_resolved: false
  - name: team
    webhook_configs:
      - url: http://host.docker.internal:5001/team
  - name: nobody

inhibit_rules:
  # While spans cannot get through, every agent looks silent.
  - source_matchers:
      - alertname=~"Cleanstretch(WorkersGone|ConsumerLag|StorageFailing|CollectorBacklog)"
    target_matchers:
      - alertname="CleanstretchAgentSilent"
