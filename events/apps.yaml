# On-call has scaled it and raised its memory limit.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cart
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: apps/cart
  destination: {name: prod-eu, namespace: cart}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
status:
  sync: {status: OutOfSync}
  resources:
    - {kind: Deployment, name: cart, status: OutOfSync}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mail
  namespace: argocd
spec:
  project: default
  source:
    repoURL: git@github.com:acme/fleet.git
    targetRevision: HEAD
    path: apps/mail
  destination: {name: prod-eu, namespace: mail}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
# A chart from a registry, with values from Git.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: search
  namespace: argocd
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
  destination: {name: prod-eu, namespace: search}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
status:
  sync: {status: OutOfSync}
  resources:
    - {kind: Deployment, name: search, status: OutOfSync}
---
# Follows releases: the highest tag in a range.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: billing
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: 1.*
    path: apps/billing
  destination: {name: prod-eu, namespace: billing}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
# Mode off: left to Argo CD.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: legacy
  namespace: argocd
  annotations:
    pathgate/mode: "off"
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: apps/legacy
  destination: {name: prod-eu, namespace: legacy}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
# Three kustomize overlays on one base, which pathgate finds by itself.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web-staging
  namespace: argocd
  labels: {app: web, environment: staging}
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: web/staging
  destination: {name: staging, namespace: web}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web-prod-eu
  namespace: argocd
  labels: {app: web, environment: production}
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: web/prod-eu
  destination: {name: prod-eu, namespace: web}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web-prod-us
  namespace: argocd
  labels: {app: web, environment: production}
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: web/prod-us
  destination: {name: prod-us, namespace: web}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
# A change to the base reaches staging, then one production cluster, then the others.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: argocd
  labels: {pathgate/rollout: "true"}
data:
  rollout.yaml: |
    selector: {matchLabels: {app: web}}
    stages:
      - {name: staging, selector: {matchLabels: {environment: staging}}}
      - {name: canary, selector: {matchLabels: {environment: production}}, maxTargets: 1, soak: 10m}
      - {name: production, selector: {matchLabels: {environment: production}}, maxParallel: 25%}
