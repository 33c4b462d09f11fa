apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "streams.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "streams.name" . }}
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.workers }}
  {{- end }}
  # Workers are peers, and starting them together saves rebalances.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "streams.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "streams.selector" . | nindent 8 }}
      annotations:
        # A worker reads its pipeline once, so an edit has to restart it.
        checksum/pipeline: {{ list .Values.pipeline .Values.files | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # Service links would set variables such as KAFKA_PORT, which a pipeline may read.
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      imagePullSecrets:
        {{- range .Values.image.pullSecrets }}
        - name: {{ . | quote }}
        {{- end }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "streams.selector" . | nindent 14 }}
      containers:
        - name: worker
          {{- $repository := required "set image.repository to where you pushed the image" .Values.image.repository }}
          image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, /etc/streams/pipeline.yaml, --data-dir, /var/lib/streams/state, --host, 0.0.0.0, --port, "6066"]
          env:
            {{- range $name, $value := .Values.env }}
            - name: {{ $name | quote }}
              {{- /* Helm would print 1000000 as 1e+06. */}}
              value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
            {{- end }}
          envFrom:
            {{- range .Values.secrets.env }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 6066}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            # A sink that is down must not halt a rolling update, which may be the very thing that mends it.
            httpGet: {path: "/readyz?exclude=outages", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pipeline, mountPath: /etc/streams, readOnly: true}
            - {name: state, mountPath: /var/lib/streams/state}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.sharedFilesClaim }}
            - {name: files, mountPath: /var/lib/streams/files}
            {{- end }}
            {{- range $index, $secret := .Values.secrets.files }}
            - {name: secret-{{ $index }}, mountPath: /etc/streams-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: pipeline
          configMap: {name: {{ include "streams.name" . }}}
        - name: tmp
          emptyDir: {}
        {{- with .Values.sharedFilesClaim }}
        - name: files
          persistentVolumeClaim: {claimName: {{ . | quote }}}
        {{- end }}
        {{- range $index, $secret := .Values.secrets.files }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ $secret | quote }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.state.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.state.size | quote }}}
