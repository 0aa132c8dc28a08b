apiVersion: apps/v1
kind: Deployment
metadata:
  name: ctm-scorer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: scorer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: scorer}
    spec:
      containers:
        - name: service
          args: [scorer]
          resources:
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ctm-calibrator
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: calibrator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: calibrator}
    spec:
      containers:
        - name: service
          args: [calibrator]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ctm-notifier
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: notifier}
  template:
    metadata:
      labels: {app.kubernetes.io/component: notifier}
    spec:
      containers:
        - name: service
          args: [notifier]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
