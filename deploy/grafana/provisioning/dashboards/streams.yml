apiVersion: 1
providers:
  - name: Streams
    type: file
    options: {path: /etc/streams}
