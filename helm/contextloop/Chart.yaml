apiVersion: v2
name: contextloop
description: Live context for AI agents, from a Kafka stream-processing pipeline
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
