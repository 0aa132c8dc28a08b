# The four services, for a Kafka and a Redis that you run. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway.yaml, workers.yaml]
patches:
  - path: pod.yaml
    target: {kind: Deployment}
images:
  - name: ctm-stream
    newTag: 0.3.0
configMapGenerator:
  - name: ctm-stream
    literals:
      - CTM_KAFKA_BROKERS=kafka:9092
      - CTM_METRICS_PORT=9100
labels:
  - pairs: {app.kubernetes.io/name: ctm-stream}
    includeSelectors: true
