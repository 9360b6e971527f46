apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamnb-scorer
spec:
  replicas: 2  # as many as the topic has partitions can share its records; all answer HTTP
  selector:
    matchLabels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: scorer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: scorer}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60  # for the last checkpoint
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scorer
          image: streamnb
          args:
            - predict
            - kafka://$(KAFKA_SERVERS)/models
            - --config=/etc/streamnb/settings/streamnb.toml
            - --group=streamnb-scorers
            - --output=kafka://$(KAFKA_SERVERS)/predictions
          envFrom:
            - configMapRef: {name: streamnb-cluster}
          env:
            - name: STREAMNB_TOKEN
              valueFrom: {secretKeyRef: {name: streamnb, key: STREAMNB_TOKEN}}
            - name: KAFKA_USERNAME
              valueFrom: {secretKeyRef: {name: streamnb, key: KAFKA_USERNAME}}
            - name: KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: streamnb, key: KAFKA_PASSWORD}}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamnb/settings, readOnly: true}
            - {name: authority, mountPath: /etc/streamnb/kafka, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: streamnb-settings}
        - name: authority
          secret:
            secretName: streamnb
            items: [{key: ca.pem, path: ca.pem}]
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: streamnb-scorer
  labels: {app.kubernetes.io/name: streamnb}
spec:
  selector: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: scorer}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamnb-scorer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: scorer}
