apiVersion: v2
name: streams
description: The workers of one Streams pipeline
type: application
version: 0.1.0
appVersion: 0.1.0
