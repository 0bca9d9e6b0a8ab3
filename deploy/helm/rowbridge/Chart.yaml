apiVersion: v2
name: rowbridge
description: Rowbridge's config service, coordinators and workers. ZooKeeper and the store are not included.
version: 0.1.0
appVersion: 0.1.0
# For gRPC probes, and for spreading each revision of a workload by itself.
kubeVersion: ">=1.27.0-0"
