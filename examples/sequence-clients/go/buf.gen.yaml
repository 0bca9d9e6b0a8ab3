version: v2
inputs:
  - directory: ../../../proto
    paths: [../../../proto/rowbridge/sequence/v1/sequence.proto]
managed:
  enabled: true
  override:
    - { file_option: go_package_prefix, value: ids/gen }
plugins:
  - { local: [go, tool, protoc-gen-go], out: gen, opt: paths=source_relative }
  - { local: [go, tool, protoc-gen-go-grpc], out: gen, opt: paths=source_relative }
