{{- if .Values.install.enabled }}
# The database is upgraded before the relays are, and a failure stops the release.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "outbox.name" . }}-install
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    spec:
      {{- include "outbox.pod" . | nindent 6 }}
      serviceAccountName: {{ quote .Values.install.serviceAccountName }}
      enableServiceLinks: false
      restartPolicy: Never
      containers:
        - name: install
          {{- include "outbox.container" . | nindent 10 }}
          args: {{ prepend .Values.install.args "install" | toJson }}
          env:
            {{- include "outbox.databaseUrl" .Values.install | nindent 12 }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts: {{ toJson .Values.volumeMounts }}
      volumes: {{ toJson .Values.volumes }}
{{- end }}
