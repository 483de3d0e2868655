# An ordinary Deployment, Service and autoscaler. The label usc.io/context is all that USC needs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pay
  namespace: shop
spec:
  replicas: 4
  selector:
    matchLabels: {app: pay}
  template:
    metadata:
      labels:
        app: pay
        biz-version: v2.4.0
        usc.io/context: pay
    spec:
      containers:
        - name: pay
          image: example.com/pay:v2.4.0
          ports: [{name: grpc, containerPort: 8080}]
          resources:
            requests: {cpu: 200m, memory: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: pay
  namespace: shop
spec:
  selector: {app: pay}
  ports: [{name: grpc, port: 8080}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pay
  namespace: shop
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pay}
  minReplicas: 4
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
