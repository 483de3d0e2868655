---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: unitmaps.usc.io
spec:
  group: usc.io
  names:
    kind: UnitMap
    listKind: UnitMapList
    plural: unitmaps
    singular: unitmap
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: UnitMap assigns users to multi-active units. Every service of
          a call chain shares one.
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
            description: Spec is the wanted assignment.
            properties:
              defaultUnit:
                description: |-
                  DefaultUnit takes requests whose key is missing or malformed. Omitted, they are spread by
                  capacity, or by the units' weights.
                maxLength: 63
                type: string
              failbackAfter:
                description: |-
                  FailbackAfter is how long at least three quarters of its nodes must be up before its users
                  return. The default is 10m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
              failover:
                description: Failover is Manual (the default), or Automatic to drain
                  a unit whose nodes are down.
                enum:
                - Manual
                - Automatic
                type: string
              failoverAfter:
                description: |-
                  FailoverAfter is how long more than half of a unit's nodes must be down before an automatic
                  failover. The default is 30s.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
              fence:
                description: |-
                  Fence is how long the writes of users who are changing unit are refused, counted from when every
                  service's routes refuse them. The default is the time that routes may take to reach every
                  proxy, 12s unless the chart says otherwise.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')
              force:
                description: |-
                  Force moves users even into a unit where a service lacks the pods for them. Without it such a
                  move waits, as long as that service can still serve them where they are.
                type: boolean
              key:
                description: |-
                  Key says where a request names its user. A key's last two digits are its bucket. Omitted, all
                  requests are spread over the units. Once set it can't change while contexts name the map.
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
              units:
                description: Units are the regions or zones that serve users. They
                  may not overlap.
                items:
                  description: Unit is one region or zone, and the users whose data
                    lives there.
                  properties:
                    buckets:
                      description: |-
                        Buckets are two-digit buckets or ranges of them: "00-59" or "42", or with Hex "00-7f". With a
                        key, every bucket belongs to exactly one unit.
                      items:
                        description: 'Text is a string that may be written as a bare
                          integer, as in `value: 8`.'
                        x-kubernetes-int-or-string: true
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    drainPercent:
                      description: |-
                        DrainPercent moves that share of the unit's buckets to failoverTo, highest first, and cuts its
                        share of requests without a key as much. Listed keys and the role of default unit move at 100.
                      format: int32
                      maximum: 100
                      minimum: 0
                      type: integer
                    failoverTo:
                      description: FailoverTo names the unit that takes this one's
                        users in a drain or failover.
                      maxLength: 63
                      type: string
                    keys:
                      description: Keys are whole keys that belong here whatever their
                        bucket.
                      items:
                        description: 'Text is a string that may be written as a bare
                          integer, as in `value: 8`.'
                        x-kubernetes-int-or-string: true
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: Name identifies the unit. Pods there get it as
                        the label usc.io/unit.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    region:
                      description: Region is a value of the node label topology.kubernetes.io/region.
                      maxLength: 63
                      minLength: 1
                      type: string
                    weight:
                      description: |-
                        Weight is the unit's share of requests without a key, relative to the other units' weights.
                        Give it for all units or for none. Omitted, those requests follow ready capacity.
                      format: int32
                      maximum: 10000
                      minimum: 0
                      type: integer
                    zone:
                      description: Zone is a value of the node label topology.kubernetes.io/zone.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give a region, a zone or both
                    rule: has(self.region) || has(self.zone)
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - units
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status holds the assignment in force.
            properties:
              conditions:
                description: |-
                  Conditions has Ready, which is true when every service's routes follow the spec, and
                  Reconciling or Stalled while it isn't.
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
              health:
                description: Health is what automatic failover knows of each unit.
                items:
                  description: UnitHealth is what automatic failover knows of a unit.
                  properties:
                    down:
                      description: |-
                        Down is true when more than half of the unit's nodes aren't ready. After a failover it stays
                        true until three quarters are.
                      type: boolean
                    failedOver:
                      description: FailedOver is true while the unit is drained for
                        having been down.
                      type: boolean
                    name:
                      description: Name is the unit's name.
                      type: string
                    since:
                      description: Since is when Down last changed.
                      format: date-time
                      type: string
                  required:
                  - name
                  - since
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the latest generation that USC
                  has acted on.
                format: int64
                type: integer
              receivers:
                description: |-
                  Receivers says, during a drain or a move, whether each service has the capacity in the unit that takes
                  the users. Those that fall short come first, and at most 100 are listed.
                items:
                  description: Receiver compares a service's capacity in a receiving
                    unit with what a drain asks of it.
                  properties:
                    capacity:
                      description: Capacity is the sum of the scores of the service's
                        ready pods there.
                      format: int64
                      type: integer
                    context:
                      description: Context is the SchedulingContext, as NAMESPACE/NAME.
                      type: string
                    needed:
                      description: |-
                        Needed is the part of the service's ready capacity that matches the unit's share of traffic
                        after the drain.
                      format: int64
                      type: integer
                    sufficient:
                      description: Sufficient is true when the unit has ready pods
                        and Capacity is at least Needed.
                      type: boolean
                    unit:
                      description: Unit is the receiving unit.
                      type: string
                  required:
                  - capacity
                  - context
                  - needed
                  - sufficient
                  - unit
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              routing:
                description: Routing is the assignment that all services follow now.
                properties:
                  defaultUnit:
                    description: DefaultUnit is the unit that takes requests without
                      a key now.
                    type: string
                  fence:
                    description: Fence is present while users are changing unit.
                    properties:
                      buckets:
                        description: Buckets are the ranges of buckets that move.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      keyless:
                        description: Keyless is true when the default unit changes.
                        type: boolean
                      keys:
                        description: Keys are the single keys that move.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      raisedAt:
                        description: RaisedAt is when the fence was asked for.
                        format: date-time
                        type: string
                      writtenAt:
                        description: WrittenAt is when every service's routes had
                          it. The fence's duration counts from here.
                        format: date-time
                        type: string
                    required:
                    - raisedAt
                    type: object
                  key:
                    description: Key is the key in force.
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
                  revision:
                    description: Revision grows with every change that routes must
                      follow.
                    format: int64
                    type: integer
                  traceparent:
                    description: Traceparent is the W3C traceparent of the change.
                    type: string
                  units:
                    description: Units lists each unit with the users that it serves
                      now.
                    items:
                      description: RoutedUnit is a unit with the users that it serves
                        now.
                      properties:
                        buckets:
                          description: Buckets are the ranges of buckets that it serves.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        drainPercent:
                          description: DrainPercent is the spec's, or 100 after a
                            failover.
                          format: int32
                          type: integer
                        keys:
                          description: Keys are the listed keys that it serves.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: Name is the unit's name.
                          type: string
                        region:
                          description: Region is a value of the node label topology.kubernetes.io/region.
                          maxLength: 63
                          minLength: 1
                          type: string
                        share:
                          description: |-
                            Share is the part of all traffic, in millionths, that the unit must carry once every move is
                            done. Placement follows it.
                          format: int32
                          type: integer
                        weight:
                          description: Weight is its weight for requests without a
                            key.
                          format: int32
                          type: integer
                        zone:
                          description: Zone is a value of the node label topology.kubernetes.io/zone.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give a region, a zone or both
                        rule: has(self.region) || has(self.zone)
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - revision
                - units
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
