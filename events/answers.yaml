# What Argo CD's API would answer: the manifests at each revision that pathgate asks about, and what is live.
# Both are cut down to the fields that matter here.
argocd/cart:
  manifests:
    66158d29ef923e9b241bdca0353948adeefc0533: &cart
      - &deployment
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: cart}
        spec:
          replicas: 1
          template:
            spec:
              containers:
                - {name: cart, image: registry.example.com/cart:1.8.2, resources: {limits: {memory: 256Mi}}}
    f0063629ba67bfc6202a9bc49b08029d90109336: *cart
    18cb80221d9e4bc74c33297d12ee2f73c84873f3:
      - <<: *deployment
        spec:
          replicas: 1
          template:
            spec:
              containers:
                - {name: cart, image: registry.example.com/cart:1.9.0, resources: {limits: {memory: 256Mi}}}
  managedResources:
    - group: apps
      kind: Deployment
      namespace: cart
      name: cart
      live:
        spec:
          replicas: 5
          template:
            spec:
              containers:
                - {name: cart, image: registry.example.com/cart:1.8.2, resources: {limits: {memory: 1Gi}}}

argocd/search:
  manifests:
    4.2.0,24a9d072e09c713e1871c30f82341308b2e5b276: &search
      - {<<: *deployment, metadata: {name: search}, spec: {replicas: 2}}
    4.2.0,f0063629ba67bfc6202a9bc49b08029d90109336: *search
    4.2.0,79eb68224733e3a21ca3c438dc651c627d97ec21:
      - {<<: *deployment, metadata: {name: search}, spec: {replicas: 3}}
  managedResources:
    - {group: apps, kind: Deployment, namespace: search, name: search, live: {spec: {replicas: 4}}}

# A change that waits for its stage is rendered too, since it need not wait if it renders nothing new.
argocd/web-staging: &web
  manifests:
    18cb80221d9e4bc74c33297d12ee2f73c84873f3: &before
      - <<: *deployment
        metadata: {name: web}
        spec: {template: {spec: {containers: [{name: web, image: registry.example.com/web:3.1.0}]}}}
    f0063629ba67bfc6202a9bc49b08029d90109336: *before
    24a9d072e09c713e1871c30f82341308b2e5b276:
      - <<: *deployment
        metadata: {name: web}
        spec: {template: {spec: {containers: [{name: web, image: registry.example.com/web:3.2.0}]}}}
  managedResources: []
argocd/web-prod-eu: *web
argocd/web-prod-us: *web
