# For `promtool test rules`. A case with no exp_alerts must be quiet.
rule_files: [../../deploy/helm/rowbridge/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a lane stops, and is resumed
    interval: 1m
    input_series:
      - { series: 'rowbridge_lane_state{pipeline="prod/a",state="stopped"}', values: 1x5 stale }
      - { series: 'rowbridge_lane_state{pipeline="prod/b",state="streaming"}', values: 1x9 }
    alert_rule_test:
      - { alertname: RowbridgePipelineStopped, eval_time: 0m }
      - { alertname: RowbridgePipelineStopped, eval_time: 7m }
      - alertname: RowbridgePipelineStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: prod/a }
            exp_annotations:
              summary: "prod/a has stopped. `rowbridge status` says what to do."

  - name: retries that go on, and one that does not
    interval: 1m
    input_series:
      - {
          series: 'rowbridge_lane_state{pipeline="prod/a",state="retrying"}',
          values: 1 1 stale 1 1 stale 1 1 stale,
        }
      - { series: 'rowbridge_lane_state{pipeline="prod/b",state="retrying"}', values: _ 1 stale }
    alert_rule_test:
      - { alertname: RowbridgePipelineRetrying, eval_time: 4m }
      - { alertname: RowbridgePipelineRetrying, eval_time: 12m }
      - alertname: RowbridgePipelineRetrying
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: prod/a }
            exp_annotations:
              summary: "prod/a keeps retrying. `rowbridge status` names the server."

  - name: lag counts only while streaming
    interval: 1m
    input_series:
      - { series: 'rowbridge_lag_seconds{pipeline="prod/a"}', values: 90x6 1x3 }
      - { series: 'rowbridge_lane_state{pipeline="prod/a",state="streaming"}', values: 1x9 }
      - { series: 'rowbridge_lag_seconds{pipeline="prod/b"}', values: 90x9 }
      - { series: 'rowbridge_lane_state{pipeline="prod/b",state="copying"}', values: 1x9 }
    alert_rule_test:
      - { alertname: RowbridgePipelineLagging, eval_time: 4m }
      - { alertname: RowbridgePipelineLagging, eval_time: 8m }
      - alertname: RowbridgePipelineLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: prod/a }
            exp_annotations:
              summary: "prod/a is over a minute behind its source."

  - name: the first parked row, and a later one
    interval: 1m
    input_series:
      - { series: 'rowbridge_parked_rows_total{pipeline="prod/a"}', values: _x5 1x30 2x30 }
    alert_rule_test:
      - { alertname: RowbridgeRowsParked, eval_time: 3m }
      - { alertname: RowbridgeRowsParked, eval_time: 30m }
      - { alertname: RowbridgeRowsParked, eval_time: 60m }
      - alertname: RowbridgeRowsParked
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: prod/a }
            exp_annotations:
              summary: "prod/a parked rows. `rowbridge parked` lists them."
      - alertname: RowbridgeRowsParked
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: prod/a }
            exp_annotations:
              summary: "prod/a parked rows. `rowbridge parked` lists them."

  - name: a pipeline waits for a worker
    interval: 1m
    input_series:
      - { series: 'rowbridge_pipelines{rowbridge_namespace="prod",state="unplaced"}', values: 1x4 stale }
      - { series: 'rowbridge_pipelines{rowbridge_namespace="dev",state="streaming"}', values: 3x9 }
    alert_rule_test:
      - { alertname: RowbridgePipelinesUnplaced, eval_time: 1m }
      - { alertname: RowbridgePipelinesUnplaced, eval_time: 6m }
      - alertname: RowbridgePipelinesUnplaced
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, rowbridge_namespace: prod }
            exp_annotations:
              summary: "Pipelines in prod have no worker. `rowbridge status` says why."

  - name: a standby is missing
    interval: 1m
    input_series:
      - { series: 'rowbridge_pipelines_short{rowbridge_namespace="prod"}', values: 1x12 0x5 }
      - { series: 'rowbridge_pipelines_short{rowbridge_namespace="dev"}', values: 0x18 }
    alert_rule_test:
      - { alertname: RowbridgePipelinesShort, eval_time: 9m }
      - { alertname: RowbridgePipelinesShort, eval_time: 14m }
      - alertname: RowbridgePipelinesShort
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, rowbridge_namespace: prod }
            exp_annotations:
              summary: "Pipelines in prod have fewer instances than they want."

  - name: a failover, then no leader, then no coordinator
    interval: 1m
    input_series:
      - { series: 'rowbridge_leader{rowbridge_namespace="prod",instance="a"}', values: 1x2 stale }
      - { series: 'rowbridge_leader{rowbridge_namespace="prod",instance="b"}', values: 0x3 1x5 0x5 stale }
      - { series: 'rowbridge_leader{rowbridge_namespace="dev",instance="c"}', values: 1x60 }
    alert_rule_test:
      - { alertname: RowbridgeNoLeader, eval_time: 3m }
      - { alertname: RowbridgeNoLeader, eval_time: 8m }
      - alertname: RowbridgeNoLeader
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, rowbridge_namespace: prod }
            exp_annotations:
              summary: "No coordinator leads prod, so a dead worker is not replaced."
      - alertname: RowbridgeNoLeader
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: critical, rowbridge_namespace: prod }
            exp_annotations:
              summary: "No coordinator leads prod, so a dead worker is not replaced."

  - name: one config service goes, then the other, while another installation stays
    interval: 1m
    input_series:
      - { series: 'rowbridge_store_up{namespace="x",instance="a"}', values: 1x2 stale }
      - { series: 'rowbridge_store_up{namespace="x",instance="b"}', values: 0x9 stale }
      - { series: 'rowbridge_store_up{namespace="y",instance="c"}', values: 1x60 }
    alert_rule_test:
      - { alertname: RowbridgeNoConfigService, eval_time: 8m }
      - alertname: RowbridgeNoConfigService
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: x }
            exp_annotations:
              summary: "No config service is up, so nothing can be changed and no new worker can join."

  - name: the store is away briefly, then for long
    interval: 1m
    input_series:
      - { series: 'rowbridge_store_up{instance="a"}', values: 1 0 1 1 0x5 }
    alert_rule_test:
      - { alertname: RowbridgeStoreDown, eval_time: 1m }
      - { alertname: RowbridgeStoreDown, eval_time: 3m }
      - alertname: RowbridgeStoreDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "a can't reach the config store."

  - name: ZooKeeper is away briefly, then for long
    interval: 1m
    input_series:
      - { series: 'rowbridge_zookeeper_connected{instance="a"}', values: 1 0 1 1 0x5 }
    alert_rule_test:
      - { alertname: RowbridgeZooKeeperUnreachable, eval_time: 1m }
      - { alertname: RowbridgeZooKeeperUnreachable, eval_time: 3m }
      - alertname: RowbridgeZooKeeperUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: "a can't reach ZooKeeper."

  - name: one instance loses a sequence's store briefly, then for long, then the other store too
    interval: 1m
    input_series:
      - series: 'rowbridge_sequence_store_up{sequence="prod/video",store="odd",instance="a"}'
        values: 1 0 1 1 0x10
      - series: 'rowbridge_sequence_store_up{sequence="prod/video",store="even",instance="a"}'
        values: 1x8 0x5
      - series: 'rowbridge_sequence_store_up{sequence="prod/video",store="odd",instance="b"}'
        values: 1x14
    alert_rule_test:
      - { alertname: RowbridgeSequenceStoreDown, eval_time: 1m }
      - { alertname: RowbridgeSequenceStoreDown, eval_time: 3m }
      - alertname: RowbridgeSequenceStoreDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, sequence: prod/video, store: odd }
            exp_annotations:
              summary: "odd yields no IDs for prod/video."
      - { alertname: RowbridgeSequenceDown, eval_time: 8m }
      - alertname: RowbridgeSequenceDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, sequence: prod/video, instance: a }
            exp_annotations:
              summary: "No store yields IDs for prod/video on a."
