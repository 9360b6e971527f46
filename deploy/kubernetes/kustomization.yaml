# Set the image below and the addresses in settings.yaml, create the Secret, and then:
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [settings.yaml, learner.yaml, scorers.yaml]
images:
  - name: streamnb
    newName: registry.example.com/streamnb
    newTag: your-tag  # the one that you pushed
