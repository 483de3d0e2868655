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
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: GrayRelease is one release of one version. USC makes one whenever
          a Deployment's template changes.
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
                description: Action is a person's command.
                enum:
                - Abort
                - Pause
                - Promote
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
                description: ApprovedStep is the last step that a person has approved,
                  counted from 1.
                format: int32
                minimum: 0
                type: integer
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
              steps:
                description: Steps are taken in order, and the candidate is promoted
                  after the last.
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
                      description: Weight is the candidate's percentage of traffic,
                        from 0 to 100 in steps of 0.1.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - weight
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            required:
            - context
            type: object
          status:
            description: Status is how far the release has come.
            properties:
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
