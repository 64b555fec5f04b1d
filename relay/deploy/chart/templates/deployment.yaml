apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "outbox.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "outbox.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "outbox.selector" . | nindent 8 }}
      annotations:
        # Changed settings replace the pods.
        checksum/settings: {{ sha256sum .Values.settings | quote }}
    spec:
      {{- include "outbox.pod" . | nindent 6 }}
      affinity: {{ toJson .Values.affinity }}
      serviceAccountName: {{ include "outbox.name" . }}
      # A Service named "outbox" would otherwise set variables that begin as the relay's do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      containers:
        - name: relay
          {{- include "outbox.container" . | nindent 10 }}
          args: [run, --config, /etc/outbox/relay.toml, --listen, "0.0.0.0:9464", --log-format, json]
          env:
            {{- if .Values.database.secretName }}
            {{- include "outbox.databaseUrl" .Values.database | nindent 12 }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports: [{ name: http, containerPort: 9464 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz/relay, port: http }
          volumeMounts:
            - { name: settings, mountPath: /etc/outbox }
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: settings
          configMap: { name: {{ include "outbox.name" . }} }
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
