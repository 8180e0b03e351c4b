# Mode pin: pathgate moves targetRevision, and auto-sync does the rest.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: cart
  namespace: argocd
  annotations:
    argocd.argoproj.io/manifest-generate-paths: .
    pathgate/mode: pin
spec:
  project: default
  source:
    repoURL: https://github.com/acme/fleet.git
    targetRevision: main
    path: apps/cart
  destination: {name: prod-eu, namespace: cart}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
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
  destination: {name: prod-eu, namespace: mail}
  syncPolicy:
    automated: {prune: true, selfHeal: false}
---
# Mode sync: a chart from a registry with values from Git. pathgate starts the syncs, so auto-sync is off.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: search
  namespace: argocd
  annotations:
    pathgate/paths: auto
    pathgate/mode: sync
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
    automated: {enabled: false, prune: true}
---
# Follows releases: the highest tag in a range.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: billing
  namespace: argocd
  annotations:
    argocd.argoproj.io/manifest-generate-paths: .
    pathgate/mode: pin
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
    argocd.argoproj.io/manifest-generate-paths: .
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
# Three kustomize overlays on one base, which auto finds by itself.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web-staging
  namespace: argocd
  labels: {app: web, environment: staging}
  annotations:
    pathgate/paths: auto
    pathgate/mode: pin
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
  annotations:
    pathgate/paths: auto
    pathgate/mode: pin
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
  annotations:
    pathgate/paths: auto
    pathgate/mode: pin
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
