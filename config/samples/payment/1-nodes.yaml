# Nodes for the sandbox. Only the first three meet the context's constraints.
apiVersion: v1
kind: Node
metadata:
  name: shanghai-large
  labels:
    sample: payment
    env: prod
    topology.kubernetes.io/region: shanghai
    node.kubernetes.io/instance-type: c8.large
status:
  capacity: {cpu: "32", memory: 128Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: shanghai-small
  labels:
    sample: payment
    env: prod
    topology.kubernetes.io/region: shanghai
    node.kubernetes.io/instance-type: c6.small
status:
  capacity: {cpu: "16", memory: 64Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: beijing-small
  labels:
    sample: payment
    env: prod
    topology.kubernetes.io/region: beijing
    node.kubernetes.io/instance-type: c6.small
status:
  capacity: {cpu: "16", memory: 64Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: beijing-staging
  labels:
    sample: payment
    env: staging
    topology.kubernetes.io/region: beijing
    node.kubernetes.io/instance-type: c8.large
status:
  capacity: {cpu: "32", memory: 128Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: guangzhou-large
  labels:
    sample: payment
    env: prod
    topology.kubernetes.io/region: guangzhou
    node.kubernetes.io/instance-type: c8.large
status:
  capacity: {cpu: "32", memory: 128Gi}
