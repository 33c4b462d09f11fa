image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: the pipeline file's text, as from `--set-file pipeline=pipeline.yaml`.
pipeline: ""
# Files that the pipeline names, such as Avro schemas, by file name. They are put beside it.
files: {}
# Values for ${VARIABLES} in the pipeline.
env: {}

# Names of existing Secrets. The chart stores no secret itself.
secrets:
  # Each key becomes a variable.
  env: []
  # Each key becomes the file /etc/streams-secrets/<secret>/<key>, for `password_file`, CAs and client keys.
  files: []

# Ignored when autoscaling is on.
workers: 2
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

# Each worker's own volume, which spares it a restore from Kafka after a restart.
state:
  size: 10Gi
  storageClass: ""

# An existing ReadWriteMany claim, mounted at /var/lib/streams/files in every worker. `scacsv` sinks need it.
sharedFilesClaim: ""

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Scales on the consumer group's lag. Needs KEDA in the cluster.
autoscaling:
  enabled: false
  # Default: env.KAFKA_BROKERS.
  brokers: ""
  # Default: the pipeline's `name`. Set it when that comes from a variable.
  consumerGroup: ""
  minWorkers: 1
  maxWorkers: 4
  # Messages of lag for each worker.
  lagThreshold: 100000
  # The name of a KEDA TriggerAuthentication, for brokers with TLS or SASL.
  authentication: ""

# Needs the Prometheus Operator in the cluster.
podMonitor:
  enabled: false
  labels: {}

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
