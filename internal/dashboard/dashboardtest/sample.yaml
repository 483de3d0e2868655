# shop/pay is in the middle of a release, 12% of shop/checkout's pods are refused, and ml/ranker waits for GPUs.
kind: UnitMap
metadata: {name: china}
spec:
  key: {header: x-user-id, format: Decimal}
  units:
    - {name: east, region: shanghai, buckets: ["00-59"], failoverTo: north}
    - {name: north, region: beijing, buckets: ["60-99"], failoverTo: east}
status:
  conditions: [{type: Ready, status: "True", reason: InForce}]
---
kind: UnitMap
metadata: {name: europe}
spec:
  key: {cookie: uid, format: Decimal}
  failover: Automatic
  units:
    - {name: west, region: ireland, buckets: ["00-39"], failoverTo: central, drainPercent: 50}
    - {name: central, region: frankfurt, buckets: ["40-79"], failoverTo: west}
    - {name: nordic, region: stockholm, buckets: ["80-99"], failoverTo: central}
status:
  conditions: [{type: Ready, status: Unknown, reason: Fenced, message: the writes of 8 buckets are refused while they change unit}]
  routing:
    revision: 4
    key: {cookie: uid, format: Decimal}
    units:
      - {name: west, region: ireland, buckets: ["00-27"], drainPercent: 50, share: 200000}
      - {name: central, region: frankfurt, buckets: ["28-79"], share: 600000}
      - {name: nordic, region: stockholm, buckets: ["80-99"], share: 200000}
    fence: {buckets: ["20-27"], raisedAt: "2027-01-02T11:59:55.000000Z"}
  receivers:
    - {context: shop/cart, unit: central, capacity: 400, needed: 540, sufficient: false}
---
kind: ComputeProfile
metadata: {name: general}
spec: {strategy: Spread, numa: None, constraints: [{key: env, operator: Equal, value: prod}]}
---
kind: ComputeProfile
metadata: {name: gpu-inference}
spec: {strategy: Pack, numa: Required, constraints: [{key: gpu-model, operator: Exists}]}
---
kind: SchedulingContext
metadata: {name: pay, namespace: shop}
spec:
  uscid: us-2024-q3-pay-7a2f
  computeProfile: general
  constraints:
    - {key: region, operator: In, values: [shanghai, beijing]}
    - {key: biz-version, operator: MatchRegex, value: 'v2\.4\.\d+'}
  traffic: {unitMap: china}
  release: {}
status:
  conditions:
    - {type: ConstraintsMet, status: "True"}
    - {type: Routed, status: "True"}
    - {type: Released, status: Unknown, reason: Observing}
  placement: {pods: 16}
  release: {name: pay-7c9f6d, phase: Progressing, step: 2}
  traffic:
    traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
    units: [{name: east, region: shanghai, readyPods: 10, capacity: 1500}, {name: north, region: beijing, readyPods: 6, capacity: 900}]
    shares:
      - {unit: east, permille: 450}
      - {unit: east, release: pay-7c9f6d, permille: 150}
      - {unit: north, permille: 300}
      - {unit: north, release: pay-7c9f6d, permille: 100}
---
kind: GrayRelease
metadata: {name: pay-7c9f6d, namespace: shop, creationTimestamp: "2027-01-02T11:56:00Z"}
spec:
  context: pay
  deployment: pay
  candidate: {version: v2.4.1, hash: v2.4.1}
  stable: {version: v2.4.0, hash: v2.4.0}
  steps: [{weight: 5, duration: 2m}, {weight: 25, duration: 5m}, {weight: 50, approval: true}]
status:
  {phase: Progressing, stage: Observing, reason: Observing, step: 2, weight: 25%, since: "2027-01-02T11:58:10.000000Z",
   message: step 2 of 3 lasts at least 5m,
   evidence: {verdict: Pass, message: the candidate fails no more calls than stable, candidate: {requests: 4120, errors: 9}, stable: {requests: 12388, errors: 31}},
   passed: [{step: 1, time: "2027-01-02T11:58:05Z", evidence: {verdict: Pass}}]}
---
kind: GrayRelease
metadata: {name: pay-58b4c1, namespace: shop, creationTimestamp: "2027-01-02T09:10:00Z"}
spec: {context: pay, deployment: pay, candidate: {version: v2.4.1-rc1, hash: 58b4c1}, stable: {version: v2.4.0}}
status:
  {phase: RolledBack, stage: Done, reason: ErrorRate, step: 1, message: "the candidate failed 28% of 141 calls, and stable 0.2% of 2,702",
   evidence: {verdict: Fail, candidate: {requests: 141, errors: 40}, stable: {requests: 2702, errors: 5}}}
---
kind: SchedulingContext
metadata: {name: checkout, namespace: shop}
spec:
  constraints:
    - {key: env, operator: Equal, value: prod}
    - {key: biz-version, operator: In, values: [v2.3.9, v2.4.0]}
  traffic: {}
status:
  conditions:
    - {type: ConstraintsMet, status: "False", reason: PodsRefused, message: 3 pods are refused}
    - {type: Routed, status: "True"}
  placement:
    pods: 22
    refused: 3
    failures:
      - {key: biz-version, constraint: "biz-version In [v2.3.9, v2.4.0]", source: SchedulingContext/checkout, field: "spec.constraints[1]", scope: Pod, pods: 3, refused: 3,
         values: [{value: v2.5.0, pods: 3, workload: Deployment/checkout-sale}]}
  traffic: {shares: [{permille: 1000}]}
---
kind: SchedulingContext
metadata: {name: cart, namespace: shop}
spec: {traffic: {unitMap: europe}}
status:
  conditions: [{type: ConstraintsMet, status: "True"}, {type: Routed, status: "True"}]
  placement: {pods: 9}
  traffic:
    units: [{name: west, region: ireland, readyPods: 3, capacity: 300}, {name: central, region: frankfurt, readyPods: 4, capacity: 400}, {name: nordic, region: stockholm, readyPods: 2, capacity: 200}]
    shares: [{unit: west, permille: 280}, {unit: central, permille: 520}, {unit: nordic, permille: 200}]
---
kind: SchedulingContext
metadata: {name: ranker, namespace: ml}
spec: {computeProfile: gpu-inference}
status:
  conditions:
    - {type: ConstraintsMet, status: "False", reason: Unschedulable, message: "1 of 12 pods can't be placed, such as ranker-11: 0/7 nodes are available"}
  placement: {pods: 12, unplaced: 1}
---
kind: SchedulingContext
metadata: {name: embeddings, namespace: ml}
status: {conditions: [{type: ConstraintsMet, status: "True"}]}
---
kind: EdgeSite
metadata: {name: g2-km114}
spec: {contexts: [{namespace: ml, names: [ranker]}]}
status:
  state: Offline
  since: "2027-01-02T11:38:00.000000Z"
  message: its link has been silent since 11:38
  offlineDecisionCount: 2
  offlineDecisions:
    - {traceparent: 00-1af92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01, time: "2027-01-02T10:20:00.000000Z", namespace: ml, context: ranker, pod: ranker-0, nodes: 3, allowed: 2, rulesAge: 4m2.5s}
    - {traceparent: 00-2af92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01, time: "2027-01-02T10:31:00.000000Z", namespace: ml, context: ranker, pod: ranker-1, nodes: 3, refusal: no node has a gpu-model, rulesAge: 15m}
---
kind: EdgeSite
metadata: {name: g2-km087}
spec: {contexts: [{namespace: ml}]}
status: {state: Behind, since: "2027-01-02T11:58:40.000000Z"}
---
kind: EdgeSite
metadata: {name: g15-km020}
spec: {contexts: [{namespace: ml}, {namespace: shop, names: [pay]}]}
status: {state: Synced, since: "2027-01-02T08:00:00.000000Z"}
---
kind: EdgeSite
metadata: {name: g15-km044}
