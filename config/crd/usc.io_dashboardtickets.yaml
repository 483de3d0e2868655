---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: dashboardtickets.usc.io
spec:
  group: usc.io
  names:
    kind: DashboardTicket
    listKind: DashboardTicketList
    plural: dashboardtickets
    singular: dashboardticket
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DashboardTicket tells the dashboard who is calling. Admission names and signs it for the user whom
          the API server authenticated, and USC deletes it when it has expired. It grants nothing by itself.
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
            description: Spec is what the caller sends.
            properties:
              secretHash:
                description: |-
                  SecretHash is the SHA-256, in hex, of a secret that must come with every use of the ticket. So a
                  ticket is of no use to whoever reads it in an audit log or another webhook.
                pattern: ^[0-9a-f]{64}$
                type: string
            required:
            - secretHash
            type: object
          status:
            description: Status is what admission answers.
            properties:
              namespace:
                description: Namespace is where USC is installed.
                type: string
              seconds:
                description: Seconds is how long it is valid.
                format: int32
                type: integer
              service:
                description: Service is the dashboard's Service there.
                type: string
              ticket:
                description: Ticket is the signed identity.
                type: string
            required:
            - namespace
            - seconds
            - service
            - ticket
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
