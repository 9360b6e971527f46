# Fill in a copy, outside version control. The kustomization leaves this file out, so that applying
# it never overwrites the real Secret. With an empty token, streamnb refuses to serve.
apiVersion: v1
kind: Secret
metadata:
  name: streamnb
type: Opaque
stringData:
  STREAMNB_TOKEN: ""  # the bearer token of every route but /healthz and /readyz
  KAFKA_USERNAME: ""
  KAFKA_PASSWORD: ""
  ca.pem: ""  # the authority that signed the brokers' certificates
