# The owner's service, with each enclave as a pod. It needs runtime-class.yaml, broker.yaml and
# snapshots.yaml, and the ConfigMaps and Secrets that docs/deploying.md makes.

# The ledger and the private log. Deleting this claim refills every cap.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: state
  namespace: pinhole
spec:
  # SQLite needs working file locks, so choose a block volume and not a network file system.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pinhole
  namespace: pinhole
spec:
  # A ledger has one service, so the old pod ends before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: pinhole}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pinhole}
    spec:
      serviceAccountName: broker
      # Kubernetes would describe the Service below in variables that start with PINHOLE_.
      enableServiceLinks: false
      # The pause container is then process 1, which collects orphans, and Pinhole gets every signal.
      shareProcessNamespace: true
      # After SIGTERM the service lets its open turns end. The longest takes 80 minutes.
      terminationGracePeriodSeconds: 5100
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start changes every file's mode, and all snapshots count as damaged.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pinhole
          image: registry.example.com/pinhole-broker:1
          command: [pinhole, serve]
          env:
            - {name: PINHOLE_WORKFLOW, value: /etc/pinhole/workflow.yml}
            - {name: PINHOLE_STATE, value: /state/pinhole}
            - {name: PINHOLE_HTTP, value: "0.0.0.0:8443"}
            - {name: PINHOLE_TLS_CERT, value: /tls/tls.crt}
            - {name: PINHOLE_TLS_KEY, value: /tls/tls.key}
            # It asks for no token, so other pods must not reach it. `kubectl port-forward` does.
            - {name: PINHOLE_ADMIN, value: "127.0.0.1:9090"}
            - {name: PINHOLE_KUBERNETES, value: "true"}
            - {name: PINHOLE_NAMESPACE, value: pinhole}
            - {name: PINHOLE_IMAGE, value: "registry.example.com/pinhole-enclave:1"}
            - {name: PINHOLE_VOLUME, value: snapshots}
            - {name: PINHOLE_SNAPSHOTS, value: /snapshots}
            - {name: HOME, value: /tmp}
          envFrom:
            - secretRef: {name: environment}
          ports:
            - {name: https, containerPort: 8443}
          # The port opens only once every repository is staged.
          readinessProbe:
            tcpSocket: {port: https}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: workflow, mountPath: /etc/pinhole}
            - {name: questions, mountPath: /etc/pinhole/questions}
            - {name: tls, mountPath: /tls}
            - {name: github-app, mountPath: /github-app}
            - {name: snapshots, mountPath: /snapshots}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: workflow, configMap: {name: service-workflow}}
        - {name: questions, configMap: {name: service-questions, optional: true}}
        - {name: tls, secret: {secretName: tls, defaultMode: 0440}}
        - {name: github-app, secret: {secretName: github-app, defaultMode: 0440, optional: true}}
        - {name: snapshots, persistentVolumeClaim: {claimName: snapshots}}
        - {name: state, persistentVolumeClaim: {claimName: state}}
        - {name: tmp, emptyDir: {}}
---
# Callers are outside the cluster, so put a load balancer or an ingress in front of this.
apiVersion: v1
kind: Service
metadata:
  name: pinhole
  namespace: pinhole
spec:
  selector: {app.kubernetes.io/name: pinhole}
  ports:
    - {name: https, port: 443, targetPort: https}
