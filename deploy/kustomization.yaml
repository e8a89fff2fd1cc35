apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - manifest.yaml
images:
  # Put the name under which you pushed the image in newName.
  - name: crashtail
    newName: crashtail
