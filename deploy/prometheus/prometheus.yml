# For the compose file. alerts.yml expects these two job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamnb-learner
    authorization:
      credentials_file: /run/secrets/streamnb-token
    static_configs:
      - targets: ["learner:8000", "learner-2:8000"]

  - job_name: streamnb-scorer
    authorization:
      credentials_file: /run/secrets/streamnb-token
    dns_sd_configs:
      - names: [scorer]
        type: A
        port: 8000
