---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: edgesites.usc.io
spec:
  group: usc.io
  names:
    kind: EdgeSite
    listKind: EdgeSiteList
    plural: edgesites
    singular: edgesite
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.offlineDecisionCount
      name: Offline decisions
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.replica
      name: Replica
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
          EdgeSite is a cluster that runs usc-slim, and says which contexts it gets. Deleting it revokes
          the site's credentials.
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
            description: Spec is what the platform team grants the site.
            properties:
              contexts:
                description: Contexts are the SchedulingContexts that the site gets.
                  It learns nothing of any other.
                items:
                  description: ContextGrant names contexts of one namespace.
                  properties:
                    names:
                      description: Names are the contexts. Omitted, the site gets
                        every context of the namespace.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    namespace:
                      description: Namespace is the contexts' namespace, at the centre
                        and at the site.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - namespace
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                x-kubernetes-list-type: map
            type: object
          status:
            description: Status is what the centre knows of the site.
            properties:
              connectedAt:
                description: ConnectedAt is when the site's latest connection began.
                format: date-time
                type: string
              credentials:
                description: |-
                  Credentials are the certificates that the site may connect with, oldest first. `kubectl usc
                  edge credentials` adds one, and the site's first use of it drops the older ones.
                items:
                  description: SiteCredential identifies a certificate of a site.
                  properties:
                    expiresAt:
                      description: ExpiresAt is when it stops working, if ever.
                      format: date-time
                      type: string
                    fingerprint:
                      description: Fingerprint is the certificate's SHA-256, in hex.
                      pattern: ^[0-9a-f]{64}$
                      type: string
                    issuedAt:
                      description: IssuedAt is when it was made.
                      format: date-time
                      type: string
                  required:
                  - fingerprint
                  - issuedAt
                  type: object
                maxItems: 4
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: Message says why the site is Behind or Offline.
                type: string
              offlineDecisionCount:
                description: OfflineDecisionCount counts all that the site has reported.
                format: int64
                type: integer
              offlineDecisions:
                description: OfflineDecisions are the latest decisions that the site
                  made without a link, oldest first.
                items:
                  description: OfflineDecision is a site's answer to which nodes a
                    pod may run on.
                  properties:
                    allowed:
                      description: Allowed counts those that the rules allow.
                      format: int32
                      type: integer
                    context:
                      description: Context is the SchedulingContext that the pod named.
                      type: string
                    generation:
                      description: Generation is the generation of the context that
                        the site had, if it had any.
                      format: int64
                      type: integer
                    namespace:
                      description: Namespace is the namespace of the context and the
                        pod.
                      type: string
                    nodes:
                      description: Nodes counts the nodes that were asked about.
                      format: int32
                      type: integer
                    pod:
                      description: Pod is the pod's name at the site.
                      type: string
                    refusal:
                      description: Refusal says why none is allowed.
                      type: string
                    rulesAge:
                      description: RulesAge is how long before the decision the centre
                        had last confirmed the rules.
                      type: string
                    time:
                      description: Time is when it was made, by the site's clock.
                      format: date-time
                      type: string
                    traceparent:
                      description: Traceparent is the decision's W3C traceparent.
                      type: string
                  required:
                  - context
                  - namespace
                  - time
                  - traceparent
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              replica:
                description: Replica is the controller pod that serves the site, or
                  last did.
                type: string
              since:
                description: |-
                  Since is when a Synced site connected or caught up. Otherwise it is the last time at which the
                  site's rules are known to have been current.
                format: date-time
                type: string
              state:
                description: State is Synced, Behind or Offline. It is absent until
                  the site first connects.
                enum:
                - Synced
                - Behind
                - Offline
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name is a certificate's common name, so it may have at most
            63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
