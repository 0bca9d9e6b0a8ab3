image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

# Required: HOST:PORT[,HOST:PORT][/ROOT].
zookeeper: ""

# Required: a Secret with the keys token, secret-key, store-url and zookeeper-auth.
existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt. It turns TLS on.
  existingSecret: ""
  # Required with TLS: a name in that certificate. The services call each other by pod IP.
  serverName: ""
  # Callers need a certificate too. The services present their own, so it must allow client use.
  mutual: false

# `config`, each `coordinator`, `sequence` and worker group also take resources, nodeSelector and tolerations.
config:
  replicas: 2
  # A Secret with ca.crt: the authority that signed the certificate of a mysqls:// store.
  storeCaSecret: ""

# Rowbridge's namespaces, not those of Kubernetes.
namespaces:
  - name: default
    coordinator:
      replicas: 2
    # A group also takes `cluster` and `maxPipelines`.
    workers:
      - name: main
        replicas: 2
    # Sequence services, and a Service for applications. There are none unless this is given.
    # sequence:
    #   replicas: 2

# For each workload that gives none of its own.
resources:
  requests:
    cpu: 100m
    memory: 256Mi

# "[::]" where pods have IPv6 addresses.
listenHost: 0.0.0.0
# From 1s to 300s.
sessionTimeout: 5s
logLevel: info
# More variables for every container, such as OTEL_EXPORTER_OTLP_ENDPOINT, in a pod's own form.
env: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap with the label grafana_dashboard.
  dashboard: false
  # For all three, so that Prometheus selects them.
  labels: {}
