# The mirror, as `kubejet bundle push` fills it. With --bundle none of this is needed.
registry: harbor.example/k8s
files_repo: https://files.example/k8s

kube_image_repo: "{{ registry }}"
docker_image_repo: "{{ registry }}"
quay_image_repo: "{{ registry }}"
github_image_repo: "{{ registry }}"
gcr_image_repo: "{{ registry }}"
dl_k8s_io_url: "{{ files_repo }}/dl.k8s.io"
github_url: "{{ files_repo }}/github.com"
kubejet_charts_url: "{{ files_repo }}/charts"
