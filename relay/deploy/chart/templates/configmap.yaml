apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "outbox.metadata" . | nindent 2 }}
data:
  relay.toml: {{ toJson .Values.settings }}
