# Apart from the gateway's Service, so that a load balancer never exposes metrics.
apiVersion: v1
kind: Service
metadata:
  {{- include "herdsight.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "herdsight.selector" (list . "") | nindent 4 }}
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
