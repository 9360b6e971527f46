apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamnb-learner
spec:
  replicas: 2  # one leads, and the other takes over when it goes
  updateStrategy: {type: RollingUpdate}  # one at a time, each once the last one is ready
  minReadySeconds: 10
  serviceName: streamnb-learner
  selector:
    matchLabels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: learner}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: learner}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60  # for the last checkpoint
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: learner}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: learner
          image: streamnb
          args:
            - run
            - --config=/etc/streamnb/settings/streamnb.toml
            - --labels=kafka://$(KAFKA_SERVERS)/labels
            - --state=/data/state.db
            - --keep=24
            - --publish=kafka://$(KAFKA_SERVERS)/models
            - --standby
            - --dead-letter=kafka://$(KAFKA_SERVERS)/rejected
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
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /data}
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
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]  # a block device: SQLite's log does not work over NFS
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: streamnb-learner
  labels: {app.kubernetes.io/name: streamnb}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: learner}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamnb-learner
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamnb, app.kubernetes.io/component: learner}
