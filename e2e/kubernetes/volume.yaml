apiVersion: v1
kind: PersistentVolume
metadata:
  name: snapshots
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 20Gi}
  claimRef: {namespace: pinhole, name: snapshots}
  hostPath: {path: /var/lib/snapshots}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: state
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 20Gi}
  claimRef: {namespace: pinhole, name: state}
  hostPath: {path: /var/lib/state}
