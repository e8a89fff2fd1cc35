apiVersion: v1
kind: Namespace
metadata:
  name: crashtail
  labels:
    pod-security.kubernetes.io/enforce: restricted
