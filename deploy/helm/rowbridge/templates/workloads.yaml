{{- $root := dict "Values" .Values "Release" .Release "Chart" .Chart "names" dict }}

{{- include "rowbridge.workload" (dict
  "root" $root "service" "config" "port" 7650 "name" "config" "values" .Values.config
  "secrets" (dict "ROWBRIDGE_SECRET_KEY" "secret-key" "ROWBRIDGE_STORE" "store-url")
  "caSecret" .Values.config.storeCaSecret "health" "rowbridge.config.v1.ConfigService"
) }}

{{- range $namespace := .Values.namespaces }}
{{- include "rowbridge.workload" (dict
  "root" $root "service" "coordinator" "port" 7652 "name" (print .name "-coordinator") "values" .coordinator
  "flags" (dict "namespace" .name)
  "secrets" (dict "ROWBRIDGE_SECRET_KEY" "secret-key")
) }}

{{- with .sequence }}
{{- include "rowbridge.workload" (dict
  "root" $root "service" "sequence" "port" 7656 "name" (print $namespace.name "-sequence") "values" .
  "flags" (dict "namespace" $namespace.name)
  "secrets" (dict "ROWBRIDGE_SECRET_KEY" "secret-key")
  "health" "rowbridge.sequence.v1.SequenceService"
) }}
{{- end }}

{{- range .workers }}
{{- include "rowbridge.workload" (dict
  "root" $root "service" "sink-writer" "port" 7654 "name" (print $namespace.name "-worker-" .name) "values" .
  "flags" (dict "namespace" $namespace.name "cluster" .cluster "max-pipelines" .maxPipelines)
  "secrets" (dict "ROWBRIDGE_SECRET_KEY" "secret-key")
) }}
{{- end }}
{{- end }}
