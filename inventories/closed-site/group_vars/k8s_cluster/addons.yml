cert_manager_enabled: true
argocd_enabled: true

# Istio's webhook adds this image to pods, so no chart shows it.
kubejet_extra_images: [docker.io/istio/proxyv2:1.28.3]
