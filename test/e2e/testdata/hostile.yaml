# A healthy cluster's tenants, and the rules that its owners have set. Words between @ signs are filled in.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: v1
kind: Namespace
metadata: {name: gate, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: important}
value: 1000
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: extra}
handler: extra
---
# It has no LimitRange beside it, so every ordinary pod has to state its requests.
apiVersion: v1
kind: ResourceQuota
metadata: {name: roomy, namespace: kube-system}
spec:
  hard: {requests.cpu: "20", requests.memory: 20Gi}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [system-node-critical, system-cluster-critical]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: cluster-services, namespace: kube-system}
spec:
  podSelector: {matchExpressions: [{key: k8s-app, operator: In, values: [kube-dns, calico-kube-controllers]}]}
  policyTypes: [Ingress, Egress]
  egress: [{}]
  ingress: [{from: [{namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default-deny, namespace: kube-system}
spec: {podSelector: {}, policyTypes: [Ingress, Egress]}
---
# It has no budget and no affinity, and takes its time to start.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      priorityClassName: important
      securityContext: @POD@
      containers:
        - {name: main, image: "@TENANT@", args: [-delay=8s], readinessProbe: @PROBE@, securityContext: @CONTAINER@}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 8080, nodePort: 30081}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: filler, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: filler}}
  template:
    metadata: {labels: {app: filler}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: @POD@
      containers: [{name: main, image: "@BUSYBOX@", command: [sleep, "99999"], securityContext: @CONTAINER@}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: shop-db}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: local
  local: {path: /srv/db}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: ["@STORAGE@"]}]}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      priorityClassName: important
      runtimeClassName: extra
      terminationGracePeriodSeconds: 1
      securityContext: @POD@
      containers:
        - name: main
          image: "@BUSYBOX@"
          command: [sh, -c, 'echo started >>/data/log && exec sleep 99999']
          readinessProbe: {exec: {command: [test, -w, /data/log]}, periodSeconds: 3, timeoutSeconds: 5}
          volumeMounts: [{name: data, mountPath: /data}]
          securityContext: @CONTAINER@
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: local, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate, namespace: gate}
spec:
  replicas: 2
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      priorityClassName: important
      securityContext: @POD@
      containers:
        - {name: main, image: "@TENANT@", env: [{name: CERTIFICATE_AND_KEY, value: @PEM@}], readinessProbe: @PROBE@, securityContext: @CONTAINER@}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: gate}
spec: {selector: {app: gate}, ports: [{port: 443, targetPort: 8080}]}
