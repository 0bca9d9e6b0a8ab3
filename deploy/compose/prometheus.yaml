global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/prometheus/alerts.yaml]

scrape_configs:
  - job_name: rowbridge
    authorization:
      credentials_file: /run/secrets/token
    # A service's name gives the address of each of its replicas.
    dns_sd_configs:
      - { names: [config-1, config-2], type: A, port: 7651 }
      - { names: [coordinator], type: A, port: 7653 }
      - { names: [worker], type: A, port: 7655 }
      - { names: [sequence-1, sequence-2], type: A, port: 7657 }
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: service }
