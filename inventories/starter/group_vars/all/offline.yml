# Files and images come from their public sources. At a site with no internet,
# remove the "#" below and name your mirror. One filled for kubespray serves kubejet.

# files_repo: http://mirror.example:8080
# dl_k8s_io_url: "{{ files_repo }}/dl.k8s.io"
# github_url: "{{ files_repo }}/github.com"

# registry_host: mirror.example:5000
# kube_image_repo: "{{ registry_host }}"
# docker_image_repo: "{{ registry_host }}"
# quay_image_repo: "{{ registry_host }}"

# This is needed for a registry that speaks plain HTTP.
# containerd_registries_mirrors:
#   - prefix: "{{ registry_host }}"
#     mirrors:
#       - host: "http://{{ registry_host }}"
