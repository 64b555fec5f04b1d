# Needs the image of the Dockerfile beside this file, and a Secret "outbox" with the key database-url.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outbox-relay
data:
  relay.toml: |
    [destinations.default.kafka]
    brokers = "kafka:9092"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outbox-relay
spec:
  # They need no leader and no storage.
  replicas: 2
  selector:
    matchLabels: { app: outbox-relay }
  template:
    metadata:
      labels: { app: outbox-relay }
    spec:
      containers:
        - name: relay
          image: outbox-relay:0.3.0
          args: [run, --config, /etc/outbox/relay.toml, --listen, "0.0.0.0:9464", --log-format, json]
          env:
            - name: OUTBOX_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: outbox, key: database-url }
          ports: [{ name: metrics, containerPort: 9464 }]
          volumeMounts: [{ name: config, mountPath: /etc/outbox }]
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          readinessProbe:
            httpGet: { path: /readyz/relay, port: metrics }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
      volumes:
        - name: config
          configMap: { name: outbox-relay }
