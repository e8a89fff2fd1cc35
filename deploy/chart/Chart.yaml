apiVersion: v2
name: crashtail
description: Tells you why a workload is crashing, on the first crash, in the Prometheus alert
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [crash, panic, logs, prometheus, alerting]
