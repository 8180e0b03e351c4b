# Guarded, with the paths annotation.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cart
  namespace: argocd
  annotations:
    argocd.argoproj.io/manifest-generate-paths: .
    pathgate/mode: guard
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: apps/cart
  destination: { name: prod-eu, namespace: cart }
  syncPolicy:
    automated: { prune: true, selfHeal: false }
---
# Mode refresh: in place of Argo CD's own webhook.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mail
  namespace: argocd
  annotations:
    argocd.argoproj.io/manifest-generate-paths: .
    pathgate/mode: refresh
spec:
  project: default
  source:
    repoURL: git@github.com:acme/fleet.git
    targetRevision: HEAD
    path: apps/mail
  destination: { name: prod-eu, namespace: mail }
  syncPolicy:
    automated: { prune: true, selfHeal: false }
---
# A chart from a registry, with values from Git.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: search
  namespace: argocd
  annotations:
    pathgate/paths: auto
    pathgate/mode: guard
spec:
  project: default
  sources:
    - repoURL: https://charts.example.com
      chart: search
      targetRevision: 4.2.0
      helm:
        valueFiles: [$values/values/search.yaml]
    - repoURL: https://github.com/acme/fleet.git
      targetRevision: main
      ref: values
  destination: { name: prod-eu, namespace: search }
  syncPolicy:
    automated: { enabled: true, prune: true }
