apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "outbox.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # While the database is down no pod is ready, which must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "outbox.selector" . | nindent 6 }}
