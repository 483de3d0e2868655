# A team that uses USC only to say where, and in which versions, its service may run.
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata:
  name: cart
spec:
  constraints:
    - {key: env, operator: Equal, value: prod}
    - {key: biz-version, operator: In, values: [v1.8.2, v1.8.3]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
spec:
  replicas: 22
  selector:
    matchLabels: {app: cart, pool: base}
  template:
    metadata:
      labels: {app: cart, pool: base, biz-version: v1.8.3, usc.io/context: cart}
    spec:
      containers: [{name: cart, image: "example.com/cart:v1.8.3"}]
