---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: schedulingcontexts.usc.io
spec:
  group: usc.io
  names:
    kind: SchedulingContext
    listKind: SchedulingContextList
    plural: schedulingcontexts
    shortNames:
    - usc
    singular: schedulingcontext
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.placement.pods
      name: Pods
      type: integer
    - jsonPath: .status.release.phase
      name: Release
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.computeProfile
      name: Profile
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SchedulingContext states where a service runs, on what hardware, how its traffic is spread and
          how its versions go live. Pods join it by the label usc.io/context on their template.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what the team wants. Every section is optional.
            properties:
              computeProfile:
                description: ComputeProfile names the ComputeProfile that gives the
                  hardware pool and capacity scores.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be an object''s name: lower-case letters, digits,
                    ''-'' and ''.'''
                  rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')
              constraints:
                description: |-
                  Constraints must all hold. Those on nodes bind when a pod is placed. Those on pods admit a
                  revision, and one that is already live can always heal and scale.
                items:
                  description: Constraint tests one label of a node or of a pod.
                  properties:
                    key:
                      description: |-
                        Key is the label to test. region, zone, node-id, instance-type and gpu-model stand for the
                        well-known node labels. biz-version is the pod's label biz-version, else
                        app.kubernetes.io/version, else version. Any other key is a label as written.
                      maxLength: 317
                      minLength: 1
                      type: string
                    operator:
                      description: |-
                        Operator compares the label with the values. MatchRegex takes RE2 patterns that must match the
                        whole value, and Gt and Lt take one integer. NotIn and NotEqual also hold where the label is missing.
                      enum:
                      - In
                      - NotIn
                      - Equal
                      - NotEqual
                      - MatchRegex
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Lt
                      type: string
                    preference:
                      description: Preference turns a node requirement into a preference
                        of this weight.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                    scope:
                      description: Scope says whose label Key is. The default is Pod
                        for biz-version and Node for all other keys.
                      enum:
                      - Node
                      - Pod
                      type: string
                    value:
                      description: Value is short for a list of one value.
                      x-kubernetes-int-or-string: true
                    values:
                      description: Values are the operands. With several, In and MatchRegex
                        hold if any of them matches.
                      items:
                        description: 'Text is a string that may be written as a bare
                          integer, as in `value: 8`.'
                        x-kubernetes-int-or-string: true
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                  x-kubernetes-validations:
                  - message: give either value or values, not both
                    rule: '!(has(self.value) && has(self.values))'
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              release:
                description: |-
                  Release turns changes of the Deployment's pod template into gray releases. Omitted, they are
                  ordinary rolling updates; {} takes the defaults.
                properties:
                  allow:
                    description: Allow lists the requests that always go to the candidate.
                    items:
                      description: Allow matches requests by a header or cookie.
                      properties:
                        cookie:
                          description: Cookie is the name of a cookie. Its case matters.
                          maxLength: 64
                          pattern: ^[-A-Za-z0-9_.$]+$
                          type: string
                        header:
                          description: Header is the name of a request header, in
                            any case.
                          maxLength: 64
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                          type: string
                          x-kubernetes-validations:
                          - message: name the cookie in the field `cookie`
                            rule: self.lowerAscii() != 'cookie'
                        values:
                          description: Values are compared with the whole header or
                            cookie, as plain text.
                          items:
                            description: 'Text is a string that may be written as
                              a bare integer, as in `value: 8`.'
                            x-kubernetes-int-or-string: true
                          maxItems: 256
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - values
                      type: object
                      x-kubernetes-validations:
                      - message: give either header or cookie
                        rule: has(self.header) != has(self.cookie)
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  checks:
                    description: Checks are PromQL queries whose results must stay
                      within bounds.
                    items:
                      description: Check is a PromQL query whose result must stay
                        within bounds.
                      properties:
                        interval:
                          description: Interval is the time between queries, at least
                            1s. The default is 30s.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                        max:
                          description: Max is the highest result that passes.
                          x-kubernetes-preserve-unknown-fields: true
                        min:
                          description: Min is the lowest result that passes.
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: Name identifies the check in evidence and Events.
                          maxLength: 63
                          minLength: 1
                          type: string
                        query:
                          description: |-
                            Query is the PromQL expression. $namespace and $service stand for those names, and $candidate and
                            $stable for a regular expression that matches those pods' names. Put each inside double quotes.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - name
                      - query
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  deployment:
                    description: Deployment is the Deployment to release. The default
                      is the context's name.
                    maxLength: 253
                    type: string
                  guard:
                    description: Guard sets the limits past which the candidate is
                      rolled back.
                    properties:
                      counters:
                        description: Counters makes the guard read the application's
                          own metrics instead of the Istio sidecar's.
                        properties:
                          errorPattern:
                            description: |-
                              ErrorPattern matches the whole of each status that is an error, in RE2. The default matches
                              HTTP's 5xx and the names of the gRPC codes that blame the server.
                            maxLength: 256
                            type: string
                          latencyMetric:
                            description: LatencyMetric names a histogram of call durations.
                              maxLatencyRatio needs it.
                            maxLength: 256
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                          metric:
                            description: Metric names the counter of answered calls,
                              such as http_requests_total.
                            maxLength: 256
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                            type: string
                          path:
                            description: Path is the URL's path. The default is /metrics.
                            maxLength: 256
                            pattern: ^/[^?#]*$
                            type: string
                          port:
                            description: Port is the pod's port.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          statusLabel:
                            description: StatusLabel names that counter's label with
                              a call's outcome, such as code.
                            maxLength: 256
                            pattern: ^[a-zA-Z_][a-zA-Z0-9_]*$
                            type: string
                        required:
                        - metric
                        - port
                        - statusLabel
                        type: object
                      maxErrorRate:
                        description: MaxErrorRate is the highest error rate at which
                          a candidate can pass. The default is 20%.
                        maxLength: 12
                        type: string
                        x-kubernetes-validations:
                        - message: must be a percentage from 0% to 100% with its sign,
                            such as 1% or 0.25%
                          rule: self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?|[.][0-9]+)
                            ?%$')
                      maxErrorRateIncrease:
                        description: MaxErrorRateIncrease is how far the candidate's
                          error rate may exceed the stable one. The default is 1%.
                        maxLength: 12
                        type: string
                        x-kubernetes-validations:
                        - message: must be a percentage from 0% to 100% with its sign,
                            such as 1% or 0.25%
                          rule: self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?|[.][0-9]+)
                            ?%$')
                      maxLatencyRatio:
                        description: MaxLatencyRatio is how many times slower than
                          stable the candidate may be. Omitted, latency isn't judged.
                        x-kubernetes-preserve-unknown-fields: true
                      minRequests:
                        description: |-
                          MinRequests is the least number of calls that the candidate must answer in a step before it can pass.
                          The statistical test may need more: about 300 on the default limits.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  historyLimit:
                    description: HistoryLimit is how many finished GrayReleases of
                      the Deployment are kept. The default is 10.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  key:
                    description: Key keeps each user on one version. The default is
                      the UnitMap's key.
                    properties:
                      cookie:
                        description: Cookie is the name of a cookie. Its case matters.
                        maxLength: 64
                        pattern: ^[-A-Za-z0-9_.$]+$
                        type: string
                      format:
                        description: |-
                          Format is Decimal (the default) for keys of digits only, or Hex for hex digits and dashes in
                          any case, such as UUIDs.
                        enum:
                        - Decimal
                        - Hex
                        type: string
                      header:
                        description: Header is the name of a request header, in any
                          case.
                        maxLength: 64
                        pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                        type: string
                        x-kubernetes-validations:
                        - message: name the cookie in the field `cookie`
                          rule: self.lowerAscii() != 'cookie'
                    type: object
                    x-kubernetes-validations:
                    - message: give either header or cookie
                      rule: has(self.header) != has(self.cookie)
                  progressDeadline:
                    description: |-
                      ProgressDeadline is how long a candidate pod may be unready on its node before the release is
                      rolled back. The default is the Deployment's progressDeadlineSeconds, else 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                  steps:
                    description: |-
                      Steps are taken in order, and the candidate is promoted after the last. The default is 5%, 25%
                      and 50%, for a minute each.
                    items:
                      description: Step is one stage of a release.
                      properties:
                        approval:
                          description: Approval makes the release stay at this step
                            until a person approves it.
                          type: boolean
                        duration:
                          description: Duration is the least time that the step lasts,
                            counted from when its traffic has moved.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                        gate:
                          description: Gate must succeed before this step gets its
                            traffic.
                          properties:
                            http:
                              description: HTTP asks a Service, which must answer
                                with 200 or 204.
                              properties:
                                path:
                                  description: Path is the URL's path. The default
                                    is /.
                                  maxLength: 256
                                  pattern: ^/[^?#]*$
                                  type: string
                                port:
                                  description: Port is the Service's port.
                                  format: int32
                                  maximum: 65535
                                  minimum: 1
                                  type: integer
                                service:
                                  description: Service names a Service with a selector,
                                    in the same namespace.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - port
                              - service
                              type: object
                            job:
                              description: Job runs a Job, which must complete.
                              properties:
                                cronJob:
                                  description: CronJob names the CronJob, usually
                                    suspended, in the same namespace that holds the
                                    Job's template.
                                  maxLength: 52
                                  minLength: 1
                                  type: string
                              required:
                              - cronJob
                              type: object
                            timeout:
                              description: Timeout is how long the gate may take before
                                it fails. The default is 10m.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 30s, 5m or 1h30m
                                rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
                          type: object
                          x-kubernetes-validations:
                          - message: set either job or http
                            rule: has(self.job) != has(self.http)
                        mirror:
                          description: Mirror copies this percentage of GET and HEAD
                            requests to the candidate, and drops its answers.
                          x-kubernetes-preserve-unknown-fields: true
                        units:
                          description: Units limits the step to these units of the
                            UnitMap.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        weight:
                          description: |-
                            Weight is the candidate's percentage of traffic, from 0 to 100 in steps of 0.1. At 0 it serves
                            only the allow list.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - weight
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              traffic:
                description: Traffic makes USC route the service. Omitted, USC writes
                  no routing objects; {} takes the defaults.
                properties:
                  provider:
                    description: 'Provider is the routing API to write: Istio (the
                      default), GatewayAPI or SMI. It can change under traffic.'
                    enum:
                    - Istio
                    - GatewayAPI
                    - SMI
                    type: string
                  service:
                    description: Service is the Service to route, in the context's
                      namespace. The default is the context's name.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: must be the bare name of a Service in this namespace
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  unitMap:
                    description: UnitMap names the UnitMap that assigns users to units
                      and limits pods to those units.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be an object''s name: lower-case letters, digits,
                        ''-'' and ''.'''
                      rule: self.matches('^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$')
                type: object
              uscid:
                description: USCID names the context in traces and dashboards. The
                  default is NAMESPACE/NAME.
                maxLength: 128
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .release
              message: 'release needs traffic; add `traffic: {}` to take its defaults'
              rule: '!has(self.release) || has(self.traffic)'
          status:
            default:
              observedGeneration: -1
            description: Status is what USC has observed.
            properties:
              arriving:
                description: |-
                  Arriving is a template that admission has let in, and that no release answers for yet. It keeps
                  whoever waits on the context from taking the last release's outcome for this one's.
                properties:
                  generation:
                    description: Generation is what the change makes the Deployment's
                      generation.
                    format: int64
                    type: integer
                  time:
                    description: Time is when it was admitted.
                    format: date-time
                    type: string
                required:
                - generation
                - time
                type: object
              conditions:
                description: |-
                  Conditions are Resolved, ConstraintsMet, Routed and Released, and their summary: Ready, with
                  Reconciling or Stalled while that isn't true.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the latest generation that every
                  layer has acted on.
                format: int64
                type: integer
              placement:
                description: Placement counts the context's pods.
                properties:
                  failing:
                    description: Failing is the number of pods, existing or refused,
                      that fail at least one required constraint.
                    format: int32
                    type: integer
                  failures:
                    description: Failures lists the required constraints that pods
                      fail, with the most pods first.
                    items:
                      description: ConstraintFailure is one required constraint, and
                        the pods that fail it.
                      properties:
                        constraint:
                          description: Constraint shows it, as in "region In [beijing,
                            shanghai]".
                          type: string
                        field:
                          description: Field is its place in that object, such as
                            spec.constraints[2].
                          type: string
                        key:
                          description: Key is the constraint's key.
                          type: string
                        pods:
                          description: Pods is the number of pods that fail it, whether
                            they run, wait or are refused.
                          format: int32
                          type: integer
                        refused:
                          description: Refused is the number of those that don't exist,
                            as admission refuses them or their release is refused.
                          format: int32
                          type: integer
                        scope:
                          description: Scope says whose label it reads.
                          enum:
                          - Node
                          - Pod
                          type: string
                        source:
                          description: Source is the object that states it, as KIND/NAME.
                          type: string
                        unplaced:
                          description: Unplaced is the number of those that wait because
                            it leaves them no node. They have no value here.
                          format: int32
                          type: integer
                        values:
                          description: Values lists the commonest values that fail
                            it.
                          items:
                            description: OffendingValue is a label value that fails
                              a constraint.
                            properties:
                              pods:
                                description: Pods is the number of pods that have
                                  it, or whose nodes have it.
                                format: int32
                                type: integer
                              value:
                                description: Value is absent if the label is.
                                type: string
                              workload:
                                description: Workload is one workload of those pods,
                                  or a bare pod, as KIND/NAME.
                                type: string
                            required:
                            - pods
                            - workload
                            type: object
                          maxItems: 4
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - constraint
                      - field
                      - key
                      - pods
                      - source
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  liveRevisions:
                    description: |-
                      LiveRevisions may always heal and scale, whatever the pod constraints say now. A workload
                      without pods keeps its last ones.
                    items:
                      description: LiveRevision is one pod template of one workload.
                      properties:
                        id:
                          description: ID identifies the template within the workload.
                          type: string
                        workload:
                          description: Workload is the workload, as KIND/NAME.
                          type: string
                      required:
                      - id
                      - workload
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mismatched:
                    description: Mismatched is the number of placed pods that no longer
                      match a required constraint.
                    format: int32
                    type: integer
                  pods:
                    description: Pods is the number of pods that have joined and haven't
                      finished.
                    format: int32
                    type: integer
                  refused:
                    description: |-
                      Refused is the number of pods that workloads want and that admission refuses, with those of a
                      release that is refused for a constraint.
                    format: int32
                    type: integer
                  unplaced:
                    description: Unplaced is the number of those that wait for a node.
                    format: int32
                    type: integer
                required:
                - pods
                type: object
              release:
                description: Release sums up the latest GrayRelease.
                properties:
                  name:
                    description: Name is the GrayRelease's name.
                    type: string
                  phase:
                    description: Phase is its phase.
                    enum:
                    - Progressing
                    - Paused
                    - Promoted
                    - RolledBack
                    - Refused
                    - Superseded
                    type: string
                  step:
                    description: Step is its current step, counted from 1.
                    format: int32
                    type: integer
                required:
                - name
                - phase
                type: object
              traffic:
                description: Traffic describes the routes that are written.
                properties:
                  lastDeparture:
                    description: LastDeparture is when the latest pod that the routes
                      have left gave notice of its deletion.
                    format: date-time
                    type: string
                  lastWrite:
                    description: LastWrite is the latest route write that changed
                      anything else in this section.
                    properties:
                      began:
                        description: Began is when USC began to plan it.
                        format: date-time
                        type: string
                      ended:
                        description: Ended is when the API server had stored it.
                        format: date-time
                        type: string
                      weights:
                        description: Weights shows people each route's subsets and
                          weights, as far as they fit.
                        type: string
                    required:
                    - began
                    - ended
                    type: object
                  releasedScores:
                    description: |-
                      ReleasedScores are the capacity scores whose pods can be relabelled without emptying a subset
                      that a route names.
                    items:
                      format: int32
                      type: integer
                    type: array
                    x-kubernetes-list-type: set
                  shares:
                    description: |-
                      Shares gives the part of the service's calls that the routes mean for each unit and version,
                      if keys are spread evenly.
                    items:
                      description: Share is the planned part of a service's calls
                        for one side of a release in one unit.
                      properties:
                        permille:
                          description: Permille is the share in tenths of a percent.
                          format: int32
                          type: integer
                        release:
                          description: Release names the GrayRelease whose candidate
                            gets the share. It is empty for the stable pods.
                          type: string
                        unit:
                          description: Unit is empty without a UnitMap.
                          type: string
                      required:
                      - permille
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  splits:
                    description: Splits lists the GrayRelease splits that the routes
                      enforce.
                    items:
                      description: AppliedSplit is what the routes make of a GrayRelease's
                        status.split.
                      properties:
                        closed:
                          description: Closed is true when no route names the candidate,
                            not even for its allow list or a mirror.
                          type: boolean
                        permille:
                          description: |-
                            Permille is the candidate's share in tenths of a percent, in the unit where it is least. It is
                            below the split's while the candidate lacks ready capacity.
                          format: int32
                          type: integer
                        release:
                          description: Release is the GrayRelease's name.
                          type: string
                        serial:
                          description: Serial is the split's serial that the routes
                            follow.
                          format: int64
                          type: integer
                        since:
                          description: Since is when Serial or Closed last changed
                            in the routes, or at the end of a hand-over Permille.
                          format: date-time
                          type: string
                      required:
                      - permille
                      - release
                      - serial
                      - since
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - release
                    x-kubernetes-list-type: map
                  traceparent:
                    description: Traceparent is the W3C traceparent of the decision
                      behind the latest route write.
                    type: string
                  unitRevision:
                    description: UnitRevision is the UnitMap's status.routing.revision
                      that the routes follow.
                    format: int64
                    type: integer
                  units:
                    description: Units gives the service's ready capacity in each
                      unit.
                    items:
                      description: UnitCapacity is a service's ready capacity in one
                        unit.
                      properties:
                        capacity:
                          description: Capacity is the sum of their capacity scores.
                          format: int64
                          type: integer
                        name:
                          description: Name is the unit's name.
                          type: string
                        readyPods:
                          description: ReadyPods is the number of ready pods there.
                          format: int32
                          type: integer
                        region:
                          description: Region is a value of the node label topology.kubernetes.io/region.
                          maxLength: 63
                          minLength: 1
                          type: string
                        zone:
                          description: Zone is a value of the node label topology.kubernetes.io/zone.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - capacity
                      - name
                      - readyPods
                      type: object
                      x-kubernetes-validations:
                      - message: give a region, a zone or both
                        rule: has(self.region) || has(self.zone)
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  usesSubsets:
                    description: UsesSubsets is true if a route names a subset.
                    type: boolean
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name is used as a label value, so it may have at most 63 characters
          rule: self.metadata.name.size() <= 63
    selectableFields:
    - jsonPath: .spec.traffic.provider
    served: true
    storage: true
    subresources:
      status: {}
