---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: grayreleases.usc.io
spec:
  group: usc.io
  names:
    kind: GrayRelease
    listKind: GrayReleaseList
    plural: grayreleases
    singular: grayrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.candidate.version
      name: Version
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.step
      name: Step
      type: integer
    - jsonPath: .status.weight
      name: Weight
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.context
      name: Context
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GrayRelease is one release of one version. USC makes one whenever the template of a released
          Deployment changes. A team that runs two versions side by side makes its own, and USC moves only traffic.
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
            description: Spec is a fixed copy of the release's course, and the fields
              by which people steer it.
            properties:
              action:
                description: |-
                  Action is a person's command. Pause stays at the current step until the action is removed.
                  Promote skips the remaining steps. Abort rolls back, for good. Retry rolls back and releases the
                  same template again. Undo rolls back and puts the stable template back in the Deployment, also
                  after a promotion.
                enum:
                - Abort
                - Pause
                - Promote
                - Retry
                - Undo
                type: string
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
                      description: Header is the name of a request header, in any
                        case.
                      maxLength: 64
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                      type: string
                      x-kubernetes-validations:
                      - message: name the cookie in the field `cookie`
                        rule: self.lowerAscii() != 'cookie'
                    values:
                      description: Values are compared with the whole header or cookie,
                        as plain text.
                      items:
                        description: 'Text is a string that may be written as a bare
                          integer, as in `value: 8`.'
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
              approvedStep:
                description: |-
                  ApprovedStep is the last step that a person has approved, counted from 1. An approved step ends
                  after its duration, even if the guard has too little data.
                format: int32
                minimum: 0
                type: integer
              candidate:
                description: Candidate is the version that is released.
                properties:
                  hash:
                    description: Hash is the pods' pod-template-hash. Only USC sets
                      it.
                    maxLength: 63
                    type: string
                  template:
                    description: Template is the Deployment's pod template. Only USC
                      sets it.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: Version is the pods' biz-version.
                    maxLength: 63
                    type: string
                type: object
              checks:
                description: Checks are PromQL queries whose results must stay within
                  bounds.
                items:
                  description: Check is a PromQL query whose result must stay within
                    bounds.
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
              context:
                description: Context names the SchedulingContext, in the same namespace.
                maxLength: 63
                minLength: 1
                type: string
              deployment:
                description: Deployment names the Deployment whose template is released.
                  Only USC sets it.
                maxLength: 253
                type: string
              deploymentGeneration:
                description: DeploymentGeneration is the Deployment's generation at
                  which the release was asked for. Only USC sets it.
                format: int64
                type: integer
              guard:
                description: Guard sets the limits past which the candidate is rolled
                  back.
                properties:
                  counters:
                    description: Counters makes the guard read the application's own
                      metrics instead of the Istio sidecar's.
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
                        description: Metric names the counter of answered calls, such
                          as http_requests_total.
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
                        description: StatusLabel names that counter's label with a
                          call's outcome, such as code.
                        maxLength: 256
                        pattern: ^[a-zA-Z_][a-zA-Z0-9_]*$
                        type: string
                    required:
                    - metric
                    - port
                    - statusLabel
                    type: object
                  maxErrorRate:
                    description: MaxErrorRate is the highest error rate at which a
                      candidate can pass. The default is 20%.
                    maxLength: 12
                    type: string
                    x-kubernetes-validations:
                    - message: must be a percentage from 0% to 100% with its sign,
                        such as 1% or 0.25%
                      rule: self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?|[.][0-9]+)
                        ?%$')
                  maxErrorRateIncrease:
                    description: MaxErrorRateIncrease is how far the candidate's error
                      rate may exceed the stable one. The default is 1%.
                    maxLength: 12
                    type: string
                    x-kubernetes-validations:
                    - message: must be a percentage from 0% to 100% with its sign,
                        such as 1% or 0.25%
                      rule: self.matches('^(100([.]0+)?|[0-9]{1,2}([.][0-9]+)?|[.][0-9]+)
                        ?%$')
                  maxLatencyRatio:
                    description: MaxLatencyRatio is how many times slower than stable
                      the candidate may be. Omitted, latency isn't judged.
                    x-kubernetes-preserve-unknown-fields: true
                  minRequests:
                    description: |-
                      MinRequests is the least number of calls that the candidate must answer in a step before it can pass.
                      The statistical test may need more: about 300 on the default limits.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              key:
                description: Key keeps each user on one version. The default is the
                  UnitMap's key.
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
                    description: Header is the name of a request header, in any case.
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
              stable:
                description: Stable is the version that the Deployment ran before.
                  Only USC sets it.
                properties:
                  hash:
                    description: Hash is the pods' pod-template-hash. Only USC sets
                      it.
                    maxLength: 63
                    type: string
                  template:
                    description: Template is the Deployment's pod template. Only USC
                      sets it.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: Version is the pods' biz-version.
                    maxLength: 63
                    type: string
                type: object
              steps:
                description: |-
                  Steps are taken in order, and the candidate is promoted after the last. The default is 5%, 25%
                  and 50%, for a minute each.
                items:
                  description: Step is one stage of a release.
                  properties:
                    approval:
                      description: Approval makes the release stay at this step until
                        a person approves it.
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
                      description: Gate must succeed before this step gets its traffic.
                      properties:
                        http:
                          description: HTTP asks a Service, which must answer with
                            200 or 204.
                          properties:
                            path:
                              description: Path is the URL's path. The default is
                                /.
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
                              description: CronJob names the CronJob, usually suspended,
                                in the same namespace that holds the Job's template.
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
                      description: Mirror copies this percentage of GET and HEAD requests
                        to the candidate, and drops its answers.
                      x-kubernetes-preserve-unknown-fields: true
                    units:
                      description: Units limits the step to these units of the UnitMap.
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
            required:
            - candidate
            - context
            type: object
            x-kubernetes-validations:
            - fieldPath: .action
              message: a stopped release can't go on; use Retry to release its version
                again
              rule: '!has(oldSelf.action) || oldSelf.action in [''Pause'', ''Promote'']
                || (has(self.action) && !(self.action in [''Pause'', ''Promote'']))'
          status:
            default:
              observedGeneration: -1
            description: Status is how far the release has come.
            properties:
              conditions:
                description: |-
                  Conditions holds Released: true once promoted, false after any other end, and unknown until then.
                  Ready repeats it, with Reconciling or Stalled while that isn't true.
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
              curve:
                description: Curve counts both versions' sampled calls through the
                  release, oldest first. A long release has wider points.
                items:
                  description: CurvePoint counts the calls since the point before
                    it.
                  properties:
                    candidate:
                      description: Candidate counts the calls to the sampled candidate
                        pods.
                      properties:
                        errors:
                          description: Errors is how many of them failed.
                          format: int64
                          type: integer
                        requests:
                          description: Requests is the number of calls.
                          format: int64
                          type: integer
                      required:
                      - errors
                      - requests
                      type: object
                    stable:
                      description: Stable counts the calls to the sampled stable pods.
                      properties:
                        errors:
                          description: Errors is how many of them failed.
                          format: int64
                          type: integer
                        requests:
                          description: Requests is the number of calls.
                          format: int64
                          type: integer
                      required:
                      - errors
                      - requests
                      type: object
                    time:
                      description: Time is the end of the point.
                      format: date-time
                      type: string
                  required:
                  - time
                  type: object
                maxItems: 90
                type: array
                x-kubernetes-list-type: atomic
              evidence:
                description: Evidence is the guard's latest verdict.
                properties:
                  candidate:
                    description: 'Candidate counts the calls to the sampled candidate
                      pods: in this step or, for a Fail, since the fault began.'
                    properties:
                      errors:
                        description: Errors is how many of them failed.
                        format: int64
                        type: integer
                      requests:
                        description: Requests is the number of calls.
                        format: int64
                        type: integer
                    required:
                    - errors
                    - requests
                    type: object
                  message:
                    description: Message gives the cause with its figures.
                    type: string
                  reason:
                    description: Reason is its cause, in one CamelCase word.
                    type: string
                  stable:
                    description: Stable counts the calls to the sampled stable pods
                      that the candidate's were compared with.
                    properties:
                      errors:
                        description: Errors is how many of them failed.
                        format: int64
                        type: integer
                      requests:
                        description: Requests is the number of calls.
                        format: int64
                        type: integer
                    required:
                    - errors
                    - requests
                    type: object
                  verdict:
                    description: Verdict is the judgement.
                    enum:
                    - Pass
                    - Fail
                    - NotEnoughData
                    type: string
                required:
                - verdict
                type: object
              message:
                description: Message says the same for people.
                type: string
              observedGeneration:
                description: ObservedGeneration is the latest generation that USC
                  has acted on.
                format: int64
                type: integer
              passed:
                description: Passed lists the steps that the candidate has passed.
                items:
                  description: PassedStep records why a step ended.
                  properties:
                    approved:
                      description: Approved is true if a person approved it.
                      type: boolean
                    evidence:
                      description: Evidence is the guard's verdict at that time.
                      properties:
                        candidate:
                          description: 'Candidate counts the calls to the sampled
                            candidate pods: in this step or, for a Fail, since the
                            fault began.'
                          properties:
                            errors:
                              description: Errors is how many of them failed.
                              format: int64
                              type: integer
                            requests:
                              description: Requests is the number of calls.
                              format: int64
                              type: integer
                          required:
                          - errors
                          - requests
                          type: object
                        message:
                          description: Message gives the cause with its figures.
                          type: string
                        reason:
                          description: Reason is its cause, in one CamelCase word.
                          type: string
                        stable:
                          description: Stable counts the calls to the sampled stable
                            pods that the candidate's were compared with.
                          properties:
                            errors:
                              description: Errors is how many of them failed.
                              format: int64
                              type: integer
                            requests:
                              description: Requests is the number of calls.
                              format: int64
                              type: integer
                          required:
                          - errors
                          - requests
                          type: object
                        verdict:
                          description: Verdict is the judgement.
                          enum:
                          - Pass
                          - Fail
                          - NotEnoughData
                          type: string
                      required:
                      - verdict
                      type: object
                    step:
                      description: Step is counted from 1.
                      format: int32
                      type: integer
                    time:
                      description: Time is when it ended.
                      format: date-time
                      type: string
                  required:
                  - evidence
                  - step
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              phase:
                description: Phase is the release's state.
                enum:
                - Progressing
                - Paused
                - Promoted
                - RolledBack
                - Refused
                - Superseded
                type: string
              reason:
                description: Reason says in one CamelCase word what the release waits
                  for, or why it ended.
                type: string
              replicas:
                description: Replicas is the size that USC wants for the candidate.
                format: int32
                type: integer
              serial:
                description: Serial is the latest split's serial. It outlasts the
                  split, so that none is used twice.
                format: int64
                type: integer
              shortSince:
                description: ShortSince is when all of the candidate's pods were ready
                  and still couldn't carry the step's share.
                format: date-time
                type: string
              since:
                description: Since is when the stage began. A step's duration counts
                  from the start of Observing.
                format: date-time
                type: string
              sizedFor:
                description: SizedFor is the Deployment's size that Replicas was worked
                  out from.
                format: int32
                type: integer
              split:
                description: |-
                  Split is what the release asks of the routes. It is present for as long as the candidate's
                  pods must be told apart from the others.
                properties:
                  mirrorPermille:
                    description: MirrorPermille is the share of reads to copy to the
                      candidate, in tenths of a percent.
                    format: int32
                    type: integer
                  mode:
                    description: Mode says what the routes do with the candidate.
                    enum:
                    - Pinned
                    - Open
                    - HandingOver
                    - Withdrawn
                    type: string
                  permille:
                    description: Permille is the most that the candidate may get,
                      in tenths of a percent.
                    format: int32
                    type: integer
                  revision:
                    description: Revision selects the candidate's pods by their pod-template-hash.
                    type: string
                  serial:
                    description: Serial grows with every change of the split.
                    format: int64
                    type: integer
                  units:
                    description: Units limits the candidate's share and mirror to
                      these units.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  version:
                    description: Version selects the candidate's pods by their biz-version,
                      where Revision is empty.
                    type: string
                required:
                - mode
                - serial
                type: object
              stage:
                description: Stage is what USC is doing.
                enum:
                - Pending
                - Pinning
                - Scaling
                - Gating
                - Shifting
                - Observing
                - Suspending
                - HandingOver
                - Draining
                - Done
                type: string
              step:
                description: Step is the current step, counted from 1.
                format: int32
                type: integer
              unsent:
                description: Unsent are the notifications that the webhook has yet
                  to accept, oldest first.
                items:
                  description: Notification is a release's state at one of its turns.
                  properties:
                    message:
                      description: Message says the same for people.
                      type: string
                    phase:
                      description: Phase is the release's phase after it.
                      enum:
                      - Progressing
                      - Paused
                      - Promoted
                      - RolledBack
                      - Refused
                      - Superseded
                      type: string
                    reason:
                      description: Reason is the status's at that time.
                      type: string
                    step:
                      description: Step is counted from 1.
                      format: int32
                      type: integer
                    time:
                      description: Time is when the turn was taken.
                      format: date-time
                      type: string
                  required:
                  - phase
                  - time
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              weight:
                description: Weight is the share that the routes give the candidate,
                  such as 5%.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is used as a label value, so it may have at most 63 characters
          rule: self.metadata.name.size() <= 63
        - fieldPath: .spec.action
          message: the Deployment is already taking this version over; use Undo to
            go back
          rule: '!has(self.spec.action) || self.spec.action != ''Abort'' || (has(oldSelf.spec.action)
            && oldSelf.spec.action == ''Abort'') || !has(self.spec.deployment) ||
            !has(oldSelf.status) || !has(oldSelf.status.stage) || oldSelf.status.stage
            != ''HandingOver'''
    served: true
    storage: true
    subresources:
      status: {}
