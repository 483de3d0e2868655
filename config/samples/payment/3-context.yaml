# All that the payment team tells USC.
apiVersion: usc.io/v1alpha1
kind: SchedulingContext
metadata:
  name: pay
  namespace: shop
spec:
  constraints:
    - {key: region, operator: In, values: [shanghai, beijing]}
    - {key: env, operator: Equal, value: prod}
    - {key: biz-version, operator: MatchRegex, value: 'v2\.4\.\d+'}
  computeProfile: general
  traffic:
    unitMap: china
  release:
    steps: # Seconds suit a demo. Real steps take minutes.
      - {weight: 20, duration: 3s}
      - {weight: 50, duration: 3s}
