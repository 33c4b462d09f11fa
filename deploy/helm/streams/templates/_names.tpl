{{/* Kubernetes adds 11 characters to a StatefulSet's name to make a label of at most 63. */}}
{{- define "streams.name" -}}
{{- .Release.Name | trunc 52 | trimSuffix "-" | quote -}}
{{- end -}}

{{- define "streams.selector" -}}
app.kubernetes.io/name: streams
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "streams.metadata" -}}
name: {{ include "streams.name" . }}
labels:
  {{- include "streams.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
