# USC's recording rules and alerts. The chart makes its PrometheusRule from this file, and a Prometheus
# without the operator can load it as it is. Rules drop the replica's labels, so a new leader changes no alert.
groups:
  - name: usc.traffic
    rules:
      - record: usc:traffic_calls:rate2m
        expr: >-
          sum by (namespace, context, unit, track) (
            rate(istio_requests_total{reporter="destination"}[2m])
            * on (namespace, pod, destination_service_name) group_left (context, unit, track)
            topk by (namespace, pod) (1, usc_pod_info)
          )
      - record: usc:traffic_observed:ratio
        expr: >-
          usc:traffic_calls:rate2m
          / on (namespace, context) group_left ()
          (sum by (namespace, context) (usc:traffic_calls:rate2m) > 0)
      - record: usc:traffic_planned:ratio
        expr: max by (namespace, context, unit, track) (usc_traffic_planned_ratio)

  - name: usc.contexts
    rules:
      - alert: USCConstraintMismatch
        expr: 1 - min by (namespace, context, key, constraint, source, field) (usc_constraint_match_ratio) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the pods of {{ $labels.namespace }}/{{ $labels.context }} fail the constraint on {{ $labels.key }}'
          description: 'They fail "{{ $labels.constraint }}", which is {{ $labels.field }} of {{ $labels.source }}. For the offending value and the fix, run: kubectl usc explain {{ $labels.context }} -n {{ $labels.namespace }}'
          runbook: docs/metrics.md#uscconstraintmismatch

      - alert: USCContextNotReady
        expr: >-
          max by (namespace, context, condition) (usc_context_condition{condition=~"Resolved|Routed", status="False"})
          or (
            max by (namespace, context, condition) (usc_context_condition{condition="ConstraintsMet", status="False"})
            unless on (namespace, context) usc_context_match_ratio < 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The condition {{ $labels.condition }} of {{ $labels.namespace }}/{{ $labels.context }} is false'
          description: 'For the cause and the fix, run: kubectl usc explain {{ $labels.context }} -n {{ $labels.namespace }}'
          runbook: docs/metrics.md#usccontextnotready

      - alert: USCReleaseRolledBack
        expr: sum by (namespace, context) (increase(usc_release_outcomes_total{outcome="RolledBack"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A release of {{ $labels.namespace }}/{{ $labels.context }} was rolled back'
          description: 'The stable version has all traffic. For the evidence, run: kubectl usc explain {{ $labels.context }} -n {{ $labels.namespace }}'
          runbook: docs/metrics.md#uscreleaserolledback

      - alert: USCSharesOffPlan
        expr: >-
          (usc:traffic_observed:ratio - (usc:traffic_planned:ratio or 0 * usc:traffic_observed:ratio)) > 0.2
          and on (namespace, context) sum by (namespace, context) (usc:traffic_calls:rate2m) > 1
          and on (namespace, context) usc:traffic_planned:ratio
        for: 15m
        labels: {severity: info}
        annotations:
          summary: 'The {{ $labels.track }} pods of {{ $labels.namespace }}/{{ $labels.context }}{{ with $labels.unit }} in {{ . }}{{ end }} get more calls than planned'
          description: 'The excess is {{ $value | humanizePercentage }} of all calls. To check the routes, run: kubectl usc explain {{ $labels.context }} -n {{ $labels.namespace }}'
          runbook: docs/metrics.md#uscsharesoffplan

  - name: usc.programs
    rules:
      - alert: USCControllerDown
        expr: absent(leader_election_master_status{job="usc-controller"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No usc-controller leads, or none can be scraped
          description: 'Without a leader no route changes and no release is guarded. Run: kubectl usc doctor'
          runbook: docs/metrics.md#usccontrollerdown

      - alert: USCSchedulerDown
        expr: absent(leader_election_master_status{job="usc-scheduler"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No usc-scheduler leads, or none can be scraped
          description: 'Without a leader the pods of contexts stay Pending. Run: kubectl usc doctor'
          runbook: docs/metrics.md#uscschedulerdown

      - alert: USCStarvedOfCPU
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(go_sched_latencies_seconds_bucket{job=~"usc-.+"}[5m]))) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} at {{ $labels.instance }} waits for CPU'
          description: 'One goroutine in a hundred waits {{ $value | humanizeDuration }} or more to run, which delays decisions and rollbacks.'
          runbook: docs/metrics.md#uscstarvedofcpu
