# A version that the context doesn't allow. For `kubectl patch deployment pay --patch-file`.
spec:
  template:
    metadata:
      labels: {biz-version: v3.0.0}
    spec:
      containers: [{name: pay, image: "example.com/pay:v3.0.0"}]
