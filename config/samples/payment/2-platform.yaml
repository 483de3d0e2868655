# What a platform team sets up once, for all services.
apiVersion: usc.io/v1alpha1
kind: ComputeProfile
metadata:
  name: general
spec:
  capacity: # A pod on any other node scores 100.
    - constraints: [{key: instance-type, operator: Equal, value: c8.large}]
      score: 200
---
apiVersion: usc.io/v1alpha1
kind: UnitMap
metadata:
  name: china
spec:
  key: {header: x-user-id, format: Decimal}
  units:
    - {name: east, region: shanghai, buckets: ["00-59"], failoverTo: north}
    - {name: north, region: beijing, buckets: ["60-99"], failoverTo: east}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
