"""Reads one message with the CloudEvents SDK. Arguments: kafka or http, the headers as JSON, the body."""

import json
import sys

from cloudevents.http import from_http
from cloudevents.kafka import KafkaMessage, from_binary

kind, headers, body = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3].encode()
if kind == "http":
    event = from_http(headers, body)
else:
    event = from_binary(KafkaMessage({name: value.encode() for name, value in headers.items()}, None, body))
print(event["specversion"], event["id"], event["source"], event["type"], event["subject"], event.get_data())
