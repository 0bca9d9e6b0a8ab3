{{- $root := dict "Values" .Values "Release" .Release "Chart" .Chart "names" dict }}

{{- include "rowbridge.workload" (dict
  "root" $root "service" "config" "port" 7650 "name" "config" "values" .Values.config
  "secrets" (dict "ROWBRIDGE_SECRET_KEY" "secret-key" "ROWBRIDGE_STORE" "store-url")
  "caSecret" .Values.config.storeCaSecret
) }}

{{- range $namespace := .Values.namespaces }}
{{- include "rowbridge.workload" (dict
  "root" $root "service" "coordinator" "port" 7652 "name" (print .name "-coordinator") "values" .coordinator
  "flags" (dict "namespace" .name)
) }}

{{- range .workers }}
{{- include "rowbridge.workload" (dict
  "root" $root "service" "sink-writer" "port" 7654 "name" (print $namespace.name "-worker-" .name) "values" .
  "flags" (dict "namespace" $namespace.name "cluster" .cluster "max-pipelines" .maxPipelines)
  "secrets" (dict "ROWBRIDGE_SECRET_KEY" "secret-key")
) }}
{{- end }}
{{- end }}
