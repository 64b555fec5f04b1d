apiVersion: v2
name: outbox-relay
description: Delivers the entries of a PostgreSQL outbox
version: 0.3.0
appVersion: 0.3.0
