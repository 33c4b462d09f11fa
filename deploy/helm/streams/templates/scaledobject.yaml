{{- if .Values.autoscaling.enabled }}
{{- $scaling := .Values.autoscaling }}
{{- $brokers := $scaling.brokers | default .Values.env.KAFKA_BROKERS | required "autoscaling needs autoscaling.brokers or env.KAFKA_BROKERS" }}
{{- $group := $scaling.consumerGroup | default (fromYaml .Values.pipeline).name | default "" | toString }}
{{- if or (not $group) (contains "${" $group) }}
{{- fail "cannot read the pipeline's name from its text: give it as autoscaling.consumerGroup" }}
{{- end }}
{{- if lt (int $scaling.minWorkers) 1 }}
{{- fail "autoscaling.minWorkers must be at least 1: without a worker, windows stay open and absence alerts never fire" }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "streams.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: {{ include "streams.name" . }}
  minReplicaCount: {{ $scaling.minWorkers }}
  maxReplicaCount: {{ $scaling.maxWorkers }}
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves state, which itself causes lag, so a short spike should change nothing.
      behavior:
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ $brokers | quote }}
        consumerGroup: {{ $group | quote }}
        lagThreshold: {{ int64 $scaling.lagThreshold | quote }}
        offsetResetPolicy: earliest
        # More workers do not help a partition that is paused for a sink's outage.
        excludePersistentLag: "true"
      {{- with $scaling.authentication }}
      authenticationRef: {name: {{ . | quote }}}
      {{- end }}
{{- end }}
