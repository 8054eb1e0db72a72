package sim

import (
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file plays Docker and CRI-O.

func (h *Host) runtimeName() string {
	switch flags := h.Text(spec.KubesprayKubeletEnv); {
	case strings.Contains(flags, "containerd.sock"):
	case strings.Contains(flags, "crio.sock"):
		return spec.CRIO
	case strings.Contains(flags, "cri-dockerd.sock") || strings.Contains(flags, "--network-plugin="):
		return spec.Docker
	}
	return spec.Containerd
}

// UseRuntime turns a host in kubespray's layout into one that runs Docker, through cri-dockerd, or CRI-O. With Docker, its etcd is a container.
func (h *Host) UseRuntime(name string) {
	socket := map[string]string{spec.Docker: "unix:///var/run/cri-dockerd.sock", spec.CRIO: "unix:///var/run/crio/crio.sock"}[name]
	flags := `KUBELET_ARGS="--container-runtime-endpoint=` + socket + " --runtime-cgroups=/system.slice/" + name + ".service "
	h.Write(spec.KubesprayKubeletEnv, strings.Replace(h.Text(spec.KubesprayKubeletEnv), `KUBELET_ARGS="`, flags, 1))
	unit := spec.UnitDir + "/kubelet.service"
	h.Write(unit, "[Unit]\nAfter="+name+".service\n"+h.Text(unit))
	h.remove("/etc/containerd/", spec.UnitDir+"/containerd.service")
	delete(h.programs, spec.Containerd)
	delete(h.Active, "containerd.service")
	if h.Active[name+".service"] = true; name == spec.Docker {
		h.Install(spec.Containerd, "/usr/bin", "1.6.16")
		h.Install("runc", "/usr/bin", "1.1.4")
		h.Write(spec.ContainerdConfig, "disabled_plugins = [\"cri\"]\n")
		h.Active["containerd.service"] = true
	}
	if name == spec.Docker && h.has(spec.EtcdUnit) {
		h.Write(spec.EtcdUnit, h.Text(spec.EtcdUnit)+"ExecStop=/usr/bin/docker stop etcd\n")
	}
	h.StartKubelet()
	h.site.API.Edit("nodes", h.name, func(node *kube.Object) { node.SetAnnotations(map[string]string{spec.SocketAnnotation: socket}) })
}

// moveRuntime takes the folder for programs, the verb, the old runtime and the part.
func (h *Host) moveRuntime(call Call) {
	old := call.Args[2] + ".service"
	switch call.Args[1] {
	case "enter":
		h.Active[old], h.Active["containerd.service"] = false, true
		h.StartKubelet()
	case "keep":
		h.moveTree(state+"/previous/"+call.Args[3], state+"/before-move")
	case "recall":
		h.Write(state+"/owed/"+call.Args[3], "")
		h.moveTree(state+"/before-move", state+"/previous/"+call.Args[3])
	case "leave":
		h.Active["kubelet.service"], h.Active["containerd.service"] = false, false
	case "return":
		h.Active[old], h.Active["containerd.service"] = true, call.Args[2] == spec.Docker
		h.StartKubelet()
	}
}
