# For clients. The services find each other through ZooKeeper.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rowbridge.name" (list . "config") }}
  labels: {{- include "rowbridge.labels" . | nindent 4 }}
spec:
  selector: {{- include "rowbridge.labels" . | nindent 4 }}
    app.kubernetes.io/component: config
  ports:
    - name: grpc
      port: 7650
      targetPort: grpc
{{- range .Values.namespaces }}
{{- if .sequence }}
{{- $name := include "rowbridge.name" (list $ (print .name "-sequence")) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "rowbridge.labels" $ | nindent 4 }}
spec:
  selector: {{- include "rowbridge.labels" $ | nindent 4 }}
    rowbridge/workload: {{ $name }}
  ports:
    - name: grpc
      port: 7656
      targetPort: grpc
    - name: http
      port: 7657
      targetPort: http
{{- end }}
{{- end }}
