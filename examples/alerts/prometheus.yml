# prometheus --config.file=examples/alerts/prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: qualify
    static_configs:
      # Keep those that you run: a target that is down is an alert.
      - targets:
          - 127.0.0.1:4318 # qualify liveness --listen 4318
          - 127.0.0.1:8000 # qualify serve --port 8000
    # Where there is a QUALIFY_MONITOR_KEY:
    # authorization:
    #   credentials_file: /etc/prometheus/qualify.key

# To be paged:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]
