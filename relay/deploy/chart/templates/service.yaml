# For the admin API and the console.
apiVersion: v1
kind: Service
metadata:
  {{- include "outbox.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "outbox.selector" . | nindent 4 }}
  ports: [{ name: http, port: 9464, targetPort: http }]
