global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yml]

scrape_configs:
  - job_name: streams
    static_configs:
      - targets: ["worker-1:6066", "worker-2:6066"]
