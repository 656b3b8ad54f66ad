# How log stores and log tools wrap a line. The first entry whose members a record has is used.
#
#   has      members that a record of this format has, as JSON pointers; `unless` are those that it lacks
#   within   the member that must hold the records
#   line     the member with the line. If `fields` is set too, it is only the message
#   fields   an object that holds what the store has parsed out of the line
#   time     when the store says that it was logged; `level` likewise
#   prefix   for a text format: a regular expression for what is written before each line. Group 1 is kept
#
# Each example is a whole file, and must give the lines in `gives`.

- id: cloudwatch-logs-insights
  source: AWS, the JSON and CSV exports of Logs Insights, and aws logs get-query-results.
  has: [/@message]
  line: /@message
  time: /@timestamp
  examples:
    - '[{"@timestamp": "2026-03-02 09:00:00.000", "@message": "boom"}]'
    - '{"results": [[{"field": "@timestamp", "value": "2026-03-02 09:00:00.000"}, {"field": "@message", "value": "boom"}]]}'
    - "@timestamp,@message\n2026-03-02 09:00:00.000,boom\n"
  gives: ["2026-03-02T09:00:00Z boom"]

- id: cloudwatch-events
  source: AWS, aws logs filter-log-events and get-log-events.
  has: [/ingestionTime, /message]
  line: /message
  time: /timestamp
  examples: ['{"events": [{"timestamp": 1772442000000, "message": "boom", "ingestionTime": 1772442001000}], "nextToken": "a"}']
  gives: ["2026-03-02T09:00:00Z boom"]

- id: cloudwatch-stream
  source: AWS, aws logs filter-log-events with a --query.
  has: [/logStreamName, /message]
  line: /message
  time: /timestamp
  examples: ['[{"logStreamName": "operator", "message": "boom"}]']
  gives: [boom]

- id: cloudwatch-subscription
  source: AWS, a subscription filter. Firehose writes the batches with nothing between them.
  within: logEvents
  has: [/message]
  line: /message
  time: /timestamp
  examples:
    - >-
      {"messageType": "DATA_MESSAGE", "logEvents": [{"id": "1", "timestamp": 1772442000000, "message": "one"}]}{"messageType":
      "DATA_MESSAGE", "logEvents": [{"id": "2", "timestamp": 1772442001000, "message": "two"}]}
  gives: ["2026-03-02T09:00:00Z one", "2026-03-02T09:00:01Z two"]

- id: loki
  source: grafana/loki, logcli -o jsonl and the query API, and the JSON download of Grafana.
  has: [/line, /timestamp]
  line: /line
  time: /timestamp
  examples:
    - '{"labels": {"namespace": "ops"}, "line": "boom", "timestamp": "2026-03-02T09:00:00Z"}'
    - '{"status": "success", "data": {"result": [{"stream": {"namespace": "ops"}, "values": [["1772442000000000000", "boom"]]}]}}'
  gives: ["2026-03-02T09:00:00Z boom"]

- id: datadog
  source: Datadog, the log search API.
  has: [/attributes/message]
  line: /attributes/message
  fields: /attributes/attributes
  level: /attributes/status
  time: /attributes/timestamp
  examples: ['{"data": [{"type": "log", "attributes": {"status": "error", "message": "boom", "attributes": {"name": "a"}}}]}']
  gives: ['{"name":"a","msg":"boom","level":"error"}']

- id: datadog-copy
  source: Datadog, "Copy to clipboard" in the log explorer.
  has: [/content/message]
  line: /content/message
  fields: /content/attributes
  time: /content/timestamp
  examples: ['{"id": "a", "content": {"timestamp": "2026-03-02T09:00:00Z", "message": "boom"}}']
  gives: ["2026-03-02T09:00:00Z boom"]

- id: cloud-logging-text
  source: Google Cloud, gcloud logging read --format=json.
  has: [/textPayload]
  line: /textPayload
  time: /timestamp
  examples: ['[{"textPayload": "boom", "resource": {"labels": {"namespace_name": "ops"}}, "timestamp": "2026-03-02T09:00:00Z"}]']
  gives: ["2026-03-02T09:00:00Z boom"]

- id: cloud-logging-json
  source: Google Cloud, gcloud logging read --format=json. It moves the level out of the line.
  has: [/jsonPayload]
  fields: /jsonPayload
  level: /severity
  time: /timestamp
  examples: ['[{"jsonPayload": {"msg": "boom"}, "severity": "ERROR"}]']
  gives: ['{"msg":"boom","level":"ERROR"}']

- id: azure-container-log
  source: Azure Monitor, the table ContainerLogV2.
  has: [/LogMessage]
  line: /LogMessage
  time: /TimeGenerated
  examples: ['[{"PodNamespace": "ops", "LogMessage": "boom", "TimeGenerated": "2026-03-02T09:00:00Z"}]']
  gives: ["2026-03-02T09:00:00Z boom"]

- id: azure-diagnostics
  source: Azure, a diagnostic setting that writes to a storage account or an event hub.
  has: [/properties/log]
  line: /properties/log
  examples: ['{"records": [{"category": "kube-audit", "properties": {"log": "boom"}}]}']
  gives: [boom]

- id: elasticsearch
  source: Elasticsearch and OpenSearch, the search API.
  has: [/_source]
  line: /_source
  examples: ['{"hits": {"total": 1, "hits": [{"_source": {"kubernetes": {"namespace": "ops"}, "message": "boom"}}]}}']
  gives: [boom]

- id: shipper-log
  source: Fluent Bit and Fluentd, with their Kubernetes filter.
  has: [/kubernetes, /log]
  line: /log
  time: /time
  examples: ['{"log": "boom\n", "kubernetes": {"namespace_name": "ops"}}']
  gives: [boom]

- id: shipper-message
  source: Filebeat and Vector.
  has: [/kubernetes, /message]
  unless: [/level, /error]
  line: /message
  time: /@timestamp
  examples: ['{"message": "boom", "kubernetes": {"pod_namespace": "ops"}}']
  gives: [boom]

- id: splunk
  source: Splunk, an export as JSON.
  has: [/_raw]
  line: /_raw
  time: /_time
  examples: ['{"preview": false, "result": {"_raw": "boom"}}']
  gives: [boom]

- id: stern-json
  source: stern/stern, --output json and extjson. The namespace is that of the Pod.
  has: [/podName, /message]
  line: /message
  examples: ['{"message": "boom", "nodeName": "a", "namespace": "ops", "podName": "operator-0", "containerName": "manager"}']
  gives: [boom]

- id: stern-extjson
  source: stern/stern, --output extjson.
  has: [/pod, /container, /message]
  unless: [/level]
  line: /message
  examples: ['{"namespace": "ops", "pod": "operator-0", "container": "manager", "message": {"msg":"boom"}}']
  gives: ['{"msg":"boom"}']

- id: logcli
  source: grafana/loki, the default output of logcli. The labels are those of the Pod.
  prefix: '^(\d{4}-\S+ )\{(?:[\w.]+="[^"]*",? ?)*\} +'
  examples: ['2026-03-02T09:00:00Z {namespace="ops", pod="operator-0"}   boom']
  gives: ["2026-03-02T09:00:00Z boom"]

- id: stern
  source: stern/stern, the default output. With several namespaces, it starts with that of the Pod.
  prefix: '^(?:[a-z0-9-]+ )?[a-z][a-z0-9.-]*-[a-z0-9]+ [a-z][a-z0-9-]* (\{"|[IWEF]\d{4} |\d{4}[-/]\d\d[-/]|(?:level|time|ts)=)'
  examples: ["+ ops operator-0 › manager\nops operator-0 manager E0302 09:00:00.000000 1 a.go:1] boom"]
  gives: ["+ ops operator-0 › manager", "E0302 09:00:00.000000 1 a.go:1] boom"]
