apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "streams.metadata" . | nindent 2 }}
data:
  pipeline.yaml: {{ required "give the pipeline with --set-file pipeline=FILE" .Values.pipeline | quote }}
  {{- range $name, $text := .Values.files }}
  {{ $name | quote }}: {{ $text | quote }}
  {{- end }}
