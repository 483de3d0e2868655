rule_files: [../../charts/usc/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a mismatch fires once it lasts, also across a change of leader, and ends with the fix
    interval: 1m
    input_series:
      - series: 'usc_constraint_match_ratio{instance="a", namespace="shop", context="cart", key="biz-version", constraint="biz-version In [v1, v2]", source="SchedulingContext/cart", field="spec.constraints[1]"}'
        values: 1 0.88x2 stale
      - series: 'usc_constraint_match_ratio{instance="b", namespace="shop", context="cart", key="biz-version", constraint="biz-version In [v1, v2]", source="SchedulingContext/cart", field="spec.constraints[1]"}'
        values: _ _ _ 0.88x5 1x5
      - series: 'usc_constraint_match_ratio{namespace="shop", context="cart", key="env"}'
        values: 1x15
    alert_rule_test:
      - {eval_time: 4m, alertname: USCConstraintMismatch, exp_alerts: []}
      - eval_time: 6m
        alertname: USCConstraintMismatch
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, context: cart, key: biz-version, constraint: "biz-version In [v1, v2]", source: SchedulingContext/cart, field: "spec.constraints[1]"}
            exp_annotations:
              summary: 12% of the pods of shop/cart fail the constraint on biz-version
              description: 'They fail "biz-version In [v1, v2]", which is spec.constraints[1] of SchedulingContext/cart. For the offending value and the fix, run: kubectl usc explain cart -n shop'
              runbook: docs/metrics.md#uscconstraintmismatch
      - {eval_time: 10m, alertname: USCConstraintMismatch, exp_alerts: []}

  - name: a false condition fires, unless the mismatch's alert covers it
    interval: 1m
    input_series:
      - {series: 'usc_context_condition{namespace="shop", context="full", condition="ConstraintsMet", status="False", reason="Unschedulable"}', values: 1x15}
      - {series: 'usc_context_match_ratio{namespace="shop", context="full"}', values: 1x15}
      - {series: 'usc_context_condition{namespace="shop", context="cart", condition="ConstraintsMet", status="False", reason="PodsRefused"}', values: 1x15}
      - {series: 'usc_context_match_ratio{namespace="shop", context="cart"}', values: 0.88x15}
      - {series: 'usc_context_condition{namespace="shop", context="cart", condition="Routed", status="False", reason="ServiceNotFound"}', values: 1x15}
      - {series: 'usc_context_condition{namespace="shop", context="pay", condition="Routed", status="True", reason="Routed"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: USCContextNotReady, exp_alerts: []}
      - eval_time: 11m
        alertname: USCContextNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, context: full, condition: ConstraintsMet}
            exp_annotations:
              summary: The condition ConstraintsMet of shop/full is false
              description: "For the cause and the fix, run: kubectl usc explain full -n shop"
              runbook: docs/metrics.md#usccontextnotready
          - exp_labels: {severity: warning, namespace: shop, context: cart, condition: Routed}
            exp_annotations:
              summary: The condition Routed of shop/cart is false
              description: "For the cause and the fix, run: kubectl usc explain cart -n shop"
              runbook: docs/metrics.md#usccontextnotready

  - name: a rollback fires for a while, and a promotion doesn't
    interval: 1m
    input_series:
      - {series: 'usc_release_outcomes_total{namespace="shop", context="pay", outcome="Promoted"}', values: 0 1x30}
      - {series: 'usc_release_outcomes_total{namespace="shop", context="pay", outcome="RolledBack"}', values: 0x4 1x26}
    alert_rule_test:
      - {eval_time: 3m, alertname: USCReleaseRolledBack, exp_alerts: []}
      - eval_time: 6m
        alertname: USCReleaseRolledBack
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, context: pay}
            exp_annotations:
              summary: A release of shop/pay was rolled back
              description: "The stable version has all traffic. For the evidence, run: kubectl usc explain pay -n shop"
              runbook: docs/metrics.md#uscreleaserolledback
      - {eval_time: 25m, alertname: USCReleaseRolledBack, exp_alerts: []}

  - name: calls to a drained unit are off plan, but not those of a quiet service
    interval: 1m
    input_series:
      - {series: 'usc_pod_info{instance="a", namespace="shop", context="pay", pod="p1", destination_service_name="pay", unit="east", track="stable"}', values: 1x20}
      - {series: 'usc_pod_info{instance="b", namespace="shop", context="pay", pod="p1", destination_service_name="pay", unit="east", track="stable"}', values: 1x20}
      - {series: 'usc_pod_info{namespace="shop", context="pay", pod="p2", destination_service_name="pay", unit="north", track="stable"}', values: 1x20}
      - {series: 'usc_traffic_planned_ratio{namespace="shop", context="pay", unit="north", track="stable"}', values: 1x20}
      - {series: 'istio_requests_total{reporter="destination", namespace="shop", pod="p1", destination_service_name="pay"}', values: 0+150x20}
      - {series: 'istio_requests_total{reporter="destination", namespace="shop", pod="p2", destination_service_name="pay"}', values: 0+450x20}
      - {series: 'istio_requests_total{reporter="destination", namespace="shop", pod="p2", destination_service_name="admin"}', values: 0+900x20}
      - {series: 'istio_requests_total{reporter="source", namespace="shop", pod="p2", destination_service_name="pay"}', values: 0+900x20}
      - {series: 'usc_pod_info{namespace="shop", context="quiet", pod="q", destination_service_name="quiet", unit="east", track="stable"}', values: 1x20}
      - {series: 'usc_traffic_planned_ratio{namespace="shop", context="quiet", unit="north", track="stable"}', values: 1x20}
      - {series: 'istio_requests_total{reporter="destination", namespace="shop", pod="q", destination_service_name="quiet"}', values: 0+6x20}
    promql_expr_test:
      - expr: usc:traffic_observed:ratio{context="pay"}
        eval_time: 5m
        exp_samples:
          - {labels: 'usc:traffic_observed:ratio{namespace="shop", context="pay", unit="east", track="stable"}', value: 0.25}
          - {labels: 'usc:traffic_observed:ratio{namespace="shop", context="pay", unit="north", track="stable"}', value: 0.75}
    alert_rule_test:
      - {eval_time: 10m, alertname: USCSharesOffPlan, exp_alerts: []}
      - eval_time: 19m
        alertname: USCSharesOffPlan
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, context: pay, unit: east, track: stable}
            exp_annotations:
              summary: The stable pods of shop/pay in east get more calls than planned
              description: "The excess is 25% of all calls. To check the routes, run: kubectl usc explain pay -n shop"
              runbook: docs/metrics.md#uscsharesoffplan

  - name: a program without a leader is down, whether or not a follower answers
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="usc-controller", instance="a"}', values: 1x9 0x10}
      - {series: 'leader_election_master_status{job="usc-controller", instance="b"}', values: 0x20}
      - {series: 'leader_election_master_status{job="usc-scheduler", instance="c"}', values: 1x9 stale}
      - {series: 'leader_election_master_status{job="kube-scheduler", name="kube-scheduler"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: USCControllerDown, exp_alerts: []}
      - {eval_time: 12m, alertname: USCSchedulerDown, exp_alerts: []}
      - eval_time: 16m
        alertname: USCControllerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No usc-controller leads, or none can be scraped
              description: "Without a leader no route changes and no release is guarded. Run: kubectl usc doctor"
              runbook: docs/metrics.md#usccontrollerdown
      - eval_time: 16m
        alertname: USCSchedulerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No usc-scheduler leads, or none can be scraped
              description: "Without a leader the pods of contexts stay Pending. Run: kubectl usc doctor"
              runbook: docs/metrics.md#uscschedulerdown

  - name: only the replica whose goroutines wait is starved
    interval: 1m
    input_series:
      - {series: 'go_sched_latencies_seconds_bucket{job="usc-controller", instance="a", le="0.01"}', values: 0+90x20}
      - {series: 'go_sched_latencies_seconds_bucket{job="usc-controller", instance="a", le="0.11"}', values: 0+100x20}
      - {series: 'go_sched_latencies_seconds_bucket{job="usc-controller", instance="a", le="+Inf"}', values: 0+100x20}
      - {series: 'go_sched_latencies_seconds_bucket{job="usc-controller", instance="b", le="0.01"}', values: 0+100x20}
      - {series: 'go_sched_latencies_seconds_bucket{job="usc-controller", instance="b", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: USCStarvedOfCPU, exp_alerts: []}
      - eval_time: 19m
        alertname: USCStarvedOfCPU
        exp_alerts:
          - exp_labels: {severity: warning, job: usc-controller, instance: a}
            exp_annotations:
              summary: usc-controller at a waits for CPU
              description: One goroutine in a hundred waits 100ms or more to run, which delays decisions and rollbacks.
              runbook: docs/metrics.md#uscstarvedofcpu
