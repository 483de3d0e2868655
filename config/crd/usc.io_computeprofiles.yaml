---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: computeprofiles.usc.io
spec:
  group: usc.io
  names:
    kind: ComputeProfile
    listKind: ComputeProfileList
    plural: computeprofiles
    singular: computeprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.strategy
      name: Strategy
      type: string
    - jsonPath: .spec.numa
      name: NUMA
      type: string
    - jsonPath: .spec.pcieBandwidth
      name: PCIe
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ComputeProfile describes a hardware pool, how pods are laid out on it, and how much traffic a pod
          can carry on each kind of node.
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
            default: {}
            description: Spec describes the pool. Every field is optional.
            properties:
              capacity:
                description: Capacity gives a pod its capacity score by its node.
                  The first match wins, and the default is 100.
                items:
                  description: CapacityRule scores the pods on some nodes.
                  properties:
                    constraints:
                      description: Constraints select the nodes. With none, the rule
                        matches every node.
                      items:
                        description: Constraint tests one label of a node or of a
                          pod.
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
                            description: Preference turns a node requirement into
                              a preference of this weight.
                            format: int32
                            maximum: 100
                            minimum: 1
                            type: integer
                          scope:
                            description: Scope says whose label Key is. The default
                              is Pod for biz-version and Node for all other keys.
                            enum:
                            - Node
                            - Pod
                            type: string
                          value:
                            description: Value is short for a list of one value.
                            x-kubernetes-int-or-string: true
                          values:
                            description: Values are the operands. With several, In
                              and MatchRegex hold if any of them matches.
                            items:
                              description: 'Text is a string that may be written as
                                a bare integer, as in `value: 8`.'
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
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    score:
                      description: Score is how much traffic a pod carries there,
                        where an ordinary pod has 100.
                      format: int32
                      maximum: 10000
                      minimum: 1
                      type: integer
                  required:
                  - score
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              constraints:
                description: Constraints select the pool's nodes. They add to those
                  of the context.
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
              goRuntime:
                description: |-
                  GoRuntime sets GOMAXPROCS and GOMEMLIMIT from each container's limits, unless the container
                  sets them itself. Omitted, neither is set; {} takes the defaults.
                properties:
                  memoryLimitPercent:
                    default: 90
                    description: |-
                      MemoryLimitPercent is the part of the memory limit that becomes GOMEMLIMIT. The rest is room
                      for memory that the runtime doesn't count.
                    format: int32
                    maximum: 100
                    minimum: 10
                    type: integer
                type: object
              numa:
                default: None
                description: NUMA says whether a pod's CPUs, memory and devices must
                  share a NUMA zone.
                enum:
                - None
                - Preferred
                - Required
                type: string
              pcieBandwidth:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  PCIeBandwidth is the bytes a second to reserve for each pod in its NUMA zone, such as 8G.
                  It is accounting: nothing throttles a pod that uses more.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be bytes a second, such as 8G or 500Mi
                  rule: type(self) == int || self.matches('^[0-9]{1,16}([.][0-9]{1,9})?([kMGT]|[KMGT]i|e[0-9]{1,2})?$')
              strategy:
                default: Spread
                description: Strategy is Spread, for Kubernetes' usual spreading,
                  or Pack, to keep whole nodes and GPUs free.
                enum:
                - Spread
                - Pack
                type: string
              tolerations:
                description: Tolerations are added to every pod that uses the profile.
                items:
                  description: |-
                    The pod this Toleration is attached to tolerates any taint that matches
                    the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: |-
                        Effect indicates the taint effect to match. Empty means match all taint effects.
                        When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: |-
                        Key is the taint key that the toleration applies to. Empty means match all taint keys.
                        If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      type: string
                    operator:
                      description: |-
                        Operator represents a key's relationship to the value.
                        Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                        Exists is equivalent to wildcard for value, so that a pod can
                        tolerate all taints of a particular category.
                        Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                      type: string
                    tolerationSeconds:
                      description: |-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                        it is not set, which means tolerate the taint forever (do not evict). Zero and
                        negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: |-
                        Value is the taint value the toleration matches to.
                        If the operator is Exists, the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
