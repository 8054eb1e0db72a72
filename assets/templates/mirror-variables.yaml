{{- with .Registry}}  kube_image_repo: {{.}}
  docker_image_repo: {{.}}
  quay_image_repo: {{.}}
  github_image_repo: {{.}}
  gcr_image_repo: {{.}}
{{end}}
{{- with .Files}}  files_repo: {{.}}
  dl_k8s_io_url: "{{"{{ files_repo }}"}}/dl.k8s.io"
  github_url: "{{"{{ files_repo }}"}}/github.com"
  kubejet_cilium_repo_url: "{{"{{ files_repo }}"}}/helm.cilium.io"
  get_helm_url: "{{"{{ files_repo }}"}}/get.helm.sh"
  kubejet_charts_url: "{{"{{ files_repo }}"}}/charts"
{{end -}}
