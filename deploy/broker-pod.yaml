# An example of a broker that runs in the cluster: it asks one question, and its log is the reply.
# kubectl finds the API server through the pod's service account, so there is no kubeconfig.
apiVersion: v1
kind: ConfigMap
metadata:
  name: workflow
  namespace: pinhole
data:
  workflow.yaml: |
    enclaves:
      - script:
        repos: [{repo: acme/billing, sensitivity: confidential}]
        cpu-limit: 0.25
---
apiVersion: v1
kind: Pod
metadata:
  name: broker
  namespace: pinhole
spec:
  serviceAccountName: broker
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    # This user must be able to write to the claim `snapshots`.
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: broker
      # It holds pinhole, kubectl, git, sh and coreutils, and shares no layer with the enclaves' image.
      image: registry.example.com/pinhole-broker:1
      command:
        - pinhole
        - call
        - --repo=acme/billing
        - '--schema={"type":"boolean"}'
        - --script=import json, os; print(json.dumps(os.path.exists("repo/LICENSE")))
      env:
        - {name: PINHOLE_WORKFLOW, value: /etc/pinhole/workflow.yaml}
        - {name: PINHOLE_SOURCE, value: "acme/billing=https://git.example.com/acme/billing"}
        - {name: PINHOLE_STATE, value: /state/pinhole}
        - {name: PINHOLE_KUBERNETES, value: "true"}
        - {name: PINHOLE_NAMESPACE, value: pinhole}
        - {name: PINHOLE_IMAGE, value: "registry.example.com/pinhole-enclave:1"}
        - {name: PINHOLE_VOLUME, value: snapshots}
        - {name: PINHOLE_SNAPSHOTS, value: /snapshots}
        - {name: HOME, value: /tmp}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
      volumeMounts:
        - {name: workflow, mountPath: /etc/pinhole}
        - {name: snapshots, mountPath: /snapshots}
        - {name: state, mountPath: /state}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: workflow, configMap: {name: workflow}}
    - {name: snapshots, persistentVolumeClaim: {claimName: snapshots}}
    # The ledger ends with this pod. For budgets that outlive it, use a claim of its own.
    - {name: state, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
