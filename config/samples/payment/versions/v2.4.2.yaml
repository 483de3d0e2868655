# A version that fails 30% of its calls. For `kubectl patch deployment pay --patch-file`.
spec:
  template:
    metadata:
      labels: {biz-version: v2.4.2}
      annotations: {sandbox.usc.io/error-rate: "0.3"}
    spec:
      containers: [{name: pay, image: "example.com/pay:v2.4.2"}]
