# Scrape each daemon itself, not a load balancer in front of them.
global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kld
    static_configs:
      - targets: ["127.0.0.1:8080"]
