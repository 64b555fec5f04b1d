{{- define "outbox.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name | trunc 55 | trimSuffix "-" }}
{{- else -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 55 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "outbox.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "outbox.metadata" -}}
name: {{ include "outbox.name" . }}
labels:
  {{- include "outbox.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* What the relays' pods and the hook's pod have in common. */}}
{{- define "outbox.pod" -}}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "outbox.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/* Takes .Values.database or .Values.install. */}}
{{- define "outbox.databaseUrl" -}}
- name: OUTBOX_DATABASE_URL
  valueFrom:
    secretKeyRef: { name: {{ quote .secretName }}, key: {{ quote .key }} }
{{- end }}
