global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# Compose gives a service's name one address for each container, so every copy is scraped.
scrape_configs:
  - job_name: ctm-gateway
    dns_sd_configs: [{names: [gateway], type: A, port: 8000, refresh_interval: 10s}]
  - job_name: ctm-scorer
    dns_sd_configs: [{names: [scorer], type: A, port: 9100, refresh_interval: 10s}]
  - job_name: ctm-calibrator
    dns_sd_configs: [{names: [calibrator], type: A, port: 9100, refresh_interval: 10s}]
  - job_name: ctm-notifier
    dns_sd_configs: [{names: [notifier], type: A, port: 9100, refresh_interval: 10s}]
