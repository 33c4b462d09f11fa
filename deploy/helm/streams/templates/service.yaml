apiVersion: v1
kind: Service
metadata:
  {{- include "streams.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # The status page matters most when a worker is not ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "streams.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 6066, targetPort: http}
