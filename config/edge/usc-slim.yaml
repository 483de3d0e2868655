# usc-slim as a pod, beside the site's kube-scheduler. Set the image, and make the Secret usc-slim with
# the keys centre (HOST:PORT) and credentials.pem.
apiVersion: apps/v1
kind: Deployment
metadata: {name: usc-slim, namespace: usc-slim}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: usc-slim}
  template:
    metadata:
      labels: {app.kubernetes.io/name: usc-slim}
    spec:
      serviceAccountName: usc-slim
      priorityClassName: system-cluster-critical
      hostNetwork: true # The scheduler calls it on loopback.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      tolerations: [{operator: Exists}]
      containers:
        - name: usc-slim
          image: usc:0.3.0
          imagePullPolicy: IfNotPresent # It must start without the link.
          command: [/usc-slim]
          args:
            - --centre=$(CENTRE)
            - --kube-api=in-cluster
          env:
            - name: CENTRE
              valueFrom:
                secretKeyRef: {name: usc-slim, key: centre}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 8470, path: /v1/status}
          securityContext:
            runAsUser: 0 # The kubelet makes the cache's directory for root.
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: credentials, mountPath: /etc/usc-slim, readOnly: true}
            - {name: cache, mountPath: /var/lib/usc-slim}
      volumes:
        - name: credentials
          secret: {secretName: usc-slim, defaultMode: 0400}
        - name: cache
          hostPath: {path: /var/lib/usc-slim, type: DirectoryOrCreate}
