apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "outbox.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
# The relay does not call the API of Kubernetes.
automountServiceAccountToken: false
