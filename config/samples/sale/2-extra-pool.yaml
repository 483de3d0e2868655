# Extra capacity for a sale, from the newest build. Nobody has added its version to the context.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart-sale
spec:
  replicas: 3
  selector:
    matchLabels: {app: cart, pool: sale}
  template:
    metadata:
      labels: {app: cart, pool: sale, biz-version: v1.9.0, usc.io/context: cart}
    spec:
      containers: [{name: cart, image: "example.com/cart:v1.9.0"}]
