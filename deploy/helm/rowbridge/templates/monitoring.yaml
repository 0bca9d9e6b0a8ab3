{{- $labels := merge (include "rowbridge.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "rowbridge.name" (list . "metrics") }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rowbridge.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials:
          name: {{ quote .Values.existingSecret }}
          key: token
      {{- with .Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        serverName: {{ quote $.Values.tls.serverName }}
        ca:
          secret: { name: {{ quote . }}, key: ca.crt }
        {{- if $.Values.tls.mutual }}
        cert:
          secret: { name: {{ quote . }}, key: tls.crt }
        keySecret: { name: {{ quote . }}, key: tls.key }
        {{- end }}
      {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rowbridge.name" (list . "alerts") }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rowbridge.name" (list . "dashboard") }}
  labels: {{- merge (dict) $labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  rowbridge.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
