# A cluster on machines whose addresses other resources give. docs/terraform.md has the rest.
terraform {
  required_providers {
    kubejet = { source = "kubejet/kubejet" }
  }
}

variable "machines" {
  type = map(object({ address = string, roles = set(string) }))
  default = {
    cp1     = { address = "192.0.2.11", roles = ["control_plane"] }
    worker1 = { address = "192.0.2.21", roles = ["worker"] }
  }
}

variable "mirror_password" {
  type      = string
  sensitive = true
  ephemeral = true
}

provider "kubejet" {
  user             = "admin"
  secret_variables = { mirror_password = var.mirror_password }
}

# Put your hypervisor's resource here.
resource "terraform_data" "machine" {
  for_each = var.machines
  input    = each.value.address

  # This has a node drained before its machine is deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "kubejet_cluster" "main" {
  hosts = { for name, machine in var.machines : name => {
    address = terraform_data.machine[name].output
    roles   = machine.roles
  } }

  variables = {
    kube_version        = "1.34.11"
    kube_network_plugin = "flannel"
    kube_image_repo     = "harbor.example/k8s"
    docker_image_repo   = "harbor.example/k8s"
    quay_image_repo     = "harbor.example/k8s"
    github_image_repo   = "harbor.example/k8s"
    dl_k8s_io_url       = "https://nexus.example/repository/k8s/dl.k8s.io"
    github_url          = "https://nexus.example/repository/k8s/github.com"
    kubejet_mirrors     = [{ host = "harbor.example", username = "robot", password = "{{ mirror_password }}" }]
  }
}

# Its attributes configure the kubernetes and helm providers, and are never stored.
ephemeral "kubejet_kubeconfig" "main" {
  cluster = kubejet_cluster.main
}

output "api_url" {
  value = kubejet_cluster.main.api_url
}
