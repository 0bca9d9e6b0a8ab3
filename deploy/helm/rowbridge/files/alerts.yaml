# `namespace` is the label that Kubernetes's scrapes add, and keeps installations apart. It may be absent.
groups:
  - name: rowbridge-pipelines
    rules:
      - alert: RowbridgePipelineStopped
        expr: max by (namespace, pipeline) (rowbridge_lane_state{state="stopped"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} has stopped. `rowbridge status` says what to do."
      - alert: RowbridgePipelineRetrying
        # Over a window, since a lane passes through other states between its attempts.
        expr: max by (namespace, pipeline) (max_over_time(rowbridge_lane_state{state="retrying"}[2m]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} keeps retrying. `rowbridge status` names the server."
      - alert: RowbridgePipelineLagging
        expr: |
          max by (namespace, pipeline) (rowbridge_lag_seconds) > 60
          and on (namespace, pipeline) rowbridge_lane_state{state="streaming"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} is over a minute behind its source."
      - alert: RowbridgeRowsParked
        # The counter appears with the first parked row, which increase() does not see.
        expr: |
          sum by (namespace, pipeline) (
            increase(rowbridge_parked_rows_total[15m]) > 0
            or (rowbridge_parked_rows_total unless rowbridge_parked_rows_total offset 15m)
          )
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} parked rows. `rowbridge parked` lists them."

  - name: rowbridge-cluster
    rules:
      - alert: RowbridgePipelinesUnplaced
        expr: max by (namespace, rowbridge_namespace) (rowbridge_pipelines{state="unplaced"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Pipelines in {{ $labels.rowbridge_namespace }} have no worker. `rowbridge status` says why."
      - alert: RowbridgePipelinesShort
        expr: max by (namespace, rowbridge_namespace) (rowbridge_pipelines_short) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Pipelines in {{ $labels.rowbridge_namespace }} have fewer instances than they want."
      - alert: RowbridgeNoLeader
        # A process that is gone gives no series, so the past day says which there should be.
        expr: |
          group by (namespace, rowbridge_namespace) (last_over_time(rowbridge_leader[1d]))
          unless on (namespace, rowbridge_namespace) rowbridge_leader == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No coordinator leads {{ $labels.rowbridge_namespace }}, so a dead worker is not replaced."
      - alert: RowbridgeNoConfigService
        expr: |
          group by (namespace) (last_over_time(rowbridge_store_up[1d]))
          unless on (namespace) rowbridge_store_up
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No config service is up, so nothing can be changed and no new worker can join.
      - alert: RowbridgeStoreDown
        expr: rowbridge_store_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} can't reach the config store."
      - alert: RowbridgeZooKeeperUnreachable
        expr: rowbridge_zookeeper_connected == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} can't reach ZooKeeper."

  - name: rowbridge-sequences
    rules:
      - alert: RowbridgeSequenceStoreDown
        expr: min by (namespace, sequence, store) (rowbridge_sequence_store_up) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.store }} yields no IDs for {{ $labels.sequence }}."
      - alert: RowbridgeSequenceDown
        # For each instance, since one that is cut off fails its callers however the others fare.
        expr: max by (namespace, sequence, instance) (rowbridge_sequence_store_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No store yields IDs for {{ $labels.sequence }} on {{ $labels.instance }}."
