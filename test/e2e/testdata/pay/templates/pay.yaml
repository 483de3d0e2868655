apiVersion: apps/v1
kind: Deployment
metadata: {name: pay}
spec:
  replicas: 2
  selector: {matchLabels: {app: pay}}
  template:
    metadata:
      labels: {app: pay, usc.io/context: pay, biz-version: {{ quote .Values.version }}}
      annotations: {sandbox.usc.io/error-rate: {{ quote .Values.errorRate }}}
    spec:
      containers:
        - name: app
          image: example.com/pay:{{ .Values.version }}
          ports: [{containerPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: pay}
spec:
  selector: {app: pay}
  ports: [{name: grpc, port: 8080}]
---
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata: {name: pay}
spec:
  constraints: [{key: biz-version, operator: MatchRegex, value: {{ quote .Values.allowed }}}]
  traffic: {}
  {{- if .Values.release }}
  release:
    steps: [{weight: 50, approval: true}]
  {{- end }}
