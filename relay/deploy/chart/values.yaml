image:
  # Build it from the Dockerfile beside this chart, and push it to your own registry.
  repository: outbox-relay
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# Relays need no leader and no storage. The second is for availability.
replicas: 2

# The Secret that has the relay's database URL. Its user needs the access "worker".
database:
  secretName: outbox
  key: database-url

# The relay's file. Name secrets in it with { env = "NAME" } or { file = "/path" }.
settings: |
  [destinations.default.kafka]
  brokers = "kafka:9092"

# Runs "outbox-relay install" before each install and upgrade of the release.
install:
  enabled: true
  # The Secret that has a URL of the outbox's owner. It must exist before the release does.
  secretName: outbox
  key: owner-url
  args: []
  # A hook runs before the release's own account exists, so it can only use another.
  serviceAccountName: default

serviceAccount:
  # Such as eks.amazonaws.com/role-arn, for AWS IAM.
  annotations: {}

# These two need the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false
  labels: {}

# More than the relay's shutdown_timeout plus three seconds.
terminationGracePeriodSeconds: 30

resources:
  requests: { cpu: 100m, memory: 128Mi }

env: []
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
