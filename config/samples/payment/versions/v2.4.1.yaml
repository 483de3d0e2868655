# A good version. For `kubectl patch deployment pay --patch-file`.
spec:
  template:
    metadata:
      labels: {biz-version: v2.4.1}
    spec:
      containers: [{name: pay, image: "example.com/pay:v2.4.1"}]
