{{- /* The webhooks fail closed, so each sees only what opted in. Takes (list $ NAME PATH). */}}
{{- define "usc.webhook" -}}
name: {{ index . 1 }}.usc.io
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
failurePolicy: Fail
clientConfig:
  service: {name: usc-webhook, namespace: {{ (first .).Release.Namespace | quote }}, path: {{ index . 2 }}}
{{- end }}
{{- /*
The same, for those that fail open. Without a PATH, the controller fills in a secret one. Upgrades leave it alone as long
as no chart sets a path under the same NAME.
*/}}
{{- define "usc.lenient" -}}
name: {{ index . 1 }}.usc.io
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
failurePolicy: Ignore
clientConfig:
  service: {name: usc-webhook, namespace: {{ (first .).Release.Namespace | quote }}{{ range slice . 2 }}, path: {{ . }}{{ end }}}
{{- end }}
{{- /* Match conditions for Deployments. */}}
{{- define "usc.optedIn" -}}
# An objectSelector can't see the pod template's labels.
- name: opted-in
  expression: >-
    [object, oldObject].exists(d, d != null && (
      d.?spec.?template.?metadata.?labels[?'usc.io/context'].hasValue() || d.metadata.?annotations[?'usc.io/hold'].hasValue()))
{{- end }}
{{- define "usc.couldShip" -}}
# Scaling and other changes that can't ship a template go through even while USC is down.
- name: could-ship
  expression: >-
    oldObject == null || object.spec.template != oldObject.spec.template || object.spec.strategy != oldObject.spec.strategy ||
    object.spec.?paused != oldObject.spec.?paused ||
    object.metadata.?annotations[?'usc.io/hold'] != oldObject.metadata.?annotations[?'usc.io/hold']
{{- end }}
{{- $notUSC := printf "request.userInfo.username != 'system:serviceaccount:%s:usc-controller'" .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: usc
  labels:
    {{- include "usc.labels" . | nindent 4 }}
  {{- include "usc.injectCA" . }}
webhooks:
  # The mark that pods.usc.io goes by must not come from the pod's author.
  - {{- include "usc.webhook" (list . "marked.pods" "/refuse-marked-pod") | nindent 4 }}
    {{- $pods := `
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    objectSelector:
      matchExpressions:
        - {key: usc.io/context, operator: Exists}` }}
    {{- $pods }}
    {{- $marked := "object.?status.?reason.orValue('') == 'AdmittedByUSC'" }}
    matchConditions:
      - {name: marked, expression: {{ $marked | quote }}}

  # In each of these pairs the first does the work at a secret path, and the second refuses what it has missed.
  - {{- include "usc.lenient" (list . "admit.pods") | nindent 4 }}
    {{- $pods }}
  - {{- include "usc.webhook" (list . "pods" "/mutate--v1-pod") | nindent 4 }}
    {{- $pods }}
    matchConditions:
      - {name: not-admitted, expression: "!({{ $marked }})"}

  - {{- include "usc.lenient" (list . "sign.dashboardtickets") | nindent 4 }}
    rules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [dashboardtickets], operations: [CREATE]}
  - {{- include "usc.webhook" (list . "dashboardtickets" "/sign-ticket") | nindent 4 }}
    rules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [dashboardtickets], operations: [CREATE]}

  - {{- include "usc.webhook" (list . "deployments" "/mutate-apps-v1-deployment") | nindent 4 }}
    # A later webhook may turn the template back into the one that is stored.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}
    matchConditions:
      - {name: not-usc, expression: {{ $notUSC | quote }}}
      {{- include "usc.optedIn" . | nindent 6 }}
      {{- include "usc.couldShip" . | nindent 6 }}

  # Only a webhook that was called is called again. So this one sees the other updates, in case a later webhook changes their template.
  - {{- include "usc.lenient" (list . "deployment-changes" "/mutate-apps-v1-deployment") | nindent 4 }}
    timeoutSeconds: 4
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}
    matchConditions:
      - {name: not-usc, expression: {{ $notUSC | quote }}}
      {{- include "usc.optedIn" . | nindent 6 }}
      - name: no-new-hold
        expression: object.metadata.?annotations[?'usc.io/hold'] == oldObject.metadata.?annotations[?'usc.io/hold']

  # This one only reports a failed release in the Deployment's conditions, so it fails open.
  - {{- include "usc.lenient" (list . "deployment-status" "/mutate-apps-v1-deployment") | nindent 4 }}
    timeoutSeconds: 4
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments/status], operations: [UPDATE]}
    matchConditions:
      - name: held-or-just-resumed
        expression: >-
          object.metadata.?annotations[?'usc.io/hold'].hasValue() ||
          object.?status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.?message.orValue('').contains('GrayRelease'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: usc
  labels:
    {{- include "usc.labels" . | nindent 4 }}
  {{- include "usc.injectCA" . }}
webhooks:
  # These two only delay a pod's removal, so they fail open.
  - {{- include "usc.lenient" (list . "hold.deletions") | nindent 4 }}
    timeoutSeconds: 4
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    objectSelector:
      matchExpressions:
        - {key: usc.io/context, operator: Exists}
    matchConditions:
      - {name: not-yet-deleted, expression: "!has(oldObject.metadata.deletionTimestamp)"}

  # An Eviction has none of its pod's labels, so this one sees them all.
  - {{- include "usc.lenient" (list . "hold.evictions") | nindent 4 }}
    timeoutSeconds: 4
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}

  # This one only tells the context of a new template.
  - {{- include "usc.lenient" (list . "announce.deployments") | nindent 4 }}
    timeoutSeconds: 4
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}
    matchConditions:
      - {name: not-usc, expression: {{ $notUSC | quote }}}
      - name: hold-changed
        expression: >-
          object.metadata.?annotations[?'usc.io/hold'].hasValue() &&
          object.metadata.?annotations[?'usc.io/hold'] != oldObject.metadata.?annotations[?'usc.io/hold']

  - {{- include "usc.webhook" (list . "computeprofiles" "/validate-usc-io-v1alpha1-computeprofile") | nindent 4 }}
    rules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [computeprofiles], operations: [CREATE, UPDATE]}

  - {{- include "usc.webhook" (list . "schedulingcontexts" "/validate-usc-io-v1alpha1-schedulingcontext") | nindent 4 }}
    rules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [schedulingcontexts], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: spec-changed
        expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation

  # This one refuses a template that lacks its hold. Replicas of chart 0.2.0 answer at its path too, and allow the update.
  - {{- include "usc.webhook" (list . "deployments" "/hold-departure") | nindent 4 }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}
    matchConditions:
      - {name: not-usc, expression: {{ $notUSC | quote }}}
      {{- include "usc.optedIn" . | nindent 6 }}
      {{- include "usc.couldShip" . | nindent 6 }}

  - {{- include "usc.webhook" (list . "grayreleases" "/validate-usc-io-v1alpha1-grayrelease") | nindent 4 }}
    rules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [grayreleases], operations: [CREATE, UPDATE]}
    matchConditions:
      - {name: not-usc, expression: {{ $notUSC | quote }}}
      - name: spec-changed
        expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
      # An abort waits for no webhook.
      - name: not-just-abort
        expression: >-
          oldObject == null || object.spec.?action.orValue('') != 'Abort' ||
          object.spec.exists(k, k != 'action' && !(k in oldObject.spec)) ||
          oldObject.spec.exists(k, k != 'action' && !(k in object.spec && object.spec[k] == oldObject.spec[k]))

  - {{- include "usc.webhook" (list . "unitmaps" "/validate-usc-io-v1alpha1-unitmap") | nindent 4 }}
    rules:
      - {apiGroups: [usc.io], apiVersions: [v1alpha1], resources: [unitmaps], operations: [CREATE, UPDATE]}

  - {{- include "usc.webhook" (list . "uninstall" "/check-uninstall") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    objectSelector:
      matchLabels: {usc.io/uninstall-check: "true"}

  # Helm marks its record before it runs the hook above, and would then refuse every upgrade.
  - {{- include "usc.webhook" (list . "uninstall-record" "/check-uninstall") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [UPDATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    objectSelector:
      matchLabels: {owner: helm, name: {{ .Release.Name | quote }}, status: uninstalling}
