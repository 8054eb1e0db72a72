package sim

import (
	"embed"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"

	"github.com/kubejet/kubejet/pkg/internal/artifact"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Registry is where an adopted cluster has its images.
const Registry = "mirror.example:5000"

//go:embed layouts
var layouts embed.FS

// BuildAs lays the hosts cp1 to cp3, w1 and w2 out as that tool would have, with Kubernetes 1.33.4.
func (s *Site) BuildAs(builder facts.Builder) {
	archive := txtar.Parse(must(layouts.ReadFile("layouts/" + string(builder) + ".txtar")))
	for _, name := range []string{"cp1", "cp2", "cp3", "w1", "w2"} {
		host, role := s.Blank(name), "worker"
		if strings.HasPrefix(name, "cp") {
			role = "control-plane"
		}
		for _, file := range archive.Files {
			if roles, path, isFile := strings.Cut(file.Name, " "); isFile && (roles == "all" || roles == role) {
				host.Write(path, strings.NewReplacer("HOST", name, "ADDRESS", Address(name).String()).Replace(string(file.Data)))
			}
		}
		host.startAs(builder, role == "control-plane")
	}
	for _, file := range archive.Files {
		if file.Name == "objects" {
			s.API.Put(string(file.Data))
		}
	}
	s.putClusterInfo("cp1")
}

// enrol gives the kubelet its credentials.
func (h *Host) enrol(server string) {
	h.Write(spec.CACert, string(h.site.ca.Certificate))
	h.Write(spec.KubeletConf, "clusters:\n- cluster:\n    server: https://"+server+":6443\n")
	h.Write(spec.KubeletClientPEM, string(h.site.leaf.Certificate))
}

// startAs adds what is no plain file of the layout: programs, credentials and what runs.
func (h *Host) startAs(builder facts.Builder, controlPlane bool) {
	bin, server := "/usr/local/bin", "localhost"
	if builder == facts.Kubeadm {
		bin, server = "/usr/bin", Address("cp1").String()
	}
	versions := map[string]string{"kubelet": "1.33.4", "kubeadm": "1.33.4", "containerd": "2.1.4", "runc": "1.3.0", "crictl": "1.33.0"}
	h.enrol(server)
	if controlPlane {
		versions["kubectl"] = "1.33.4"
		h.takeCA(Call{})
		h.issue(server)
		h.startEtcd()
	}
	if h.has(spec.EtcdEnv) {
		versions[spec.Etcd] = "3.5.22"
		h.startKubesprayEtcd()
	}
	for name, version := range versions {
		h.programs[name] = facts.Program{Dir: bin, Version: version}
	}
	h.programs["cni-plugins"] = facts.Program{Dir: spec.CNIBinDir, Version: "1.4.1"}
	h.images[artifact.FullName(spec.Image{Repo: Registry + "/pause", Tag: "3.10"})] = true
	h.Active["containerd.service"], h.Sysctls["net/ipv4/ip_forward"] = true, "1"
	h.StartKubelet()
	h.site.API.Edit("nodes", h.name, func(node *kube.Object) {
		if controlPlane {
			node.SetLabels(map[string]string{spec.ControlPlaneRole: ""})
		}
	})
}

func (h *Host) startKubesprayEtcd() {
	pairs := map[string][2][]byte{"ca": {h.site.ca.Certificate, h.site.ca.Key}}
	for _, role := range []string{"member", "admin", "node"} {
		pairs[role+"-"+h.name] = [2][]byte{h.site.leaf.Certificate, h.site.leaf.Key}
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		h.Write(spec.EtcdCertDir+"/"+name+".pem", string(pairs[name][0]))
		h.Write(spec.EtcdCertDir+"/"+name+"-key.pem", string(pairs[name][1]))
	}
	h.remove(spec.PKIDir+"/etcd/", spec.PKIDir+"/apiserver-etcd-client.*")
	h.Active["etcd.service"] = true
	// Kubespray numbers its members.
	h.site.members[len(h.site.members)-1].Name = "etcd" + strings.TrimPrefix(h.name, "cp")
}
