package facts

import (
	"cmp"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// Runtime is the container runtime that another tool has set up on a host.
type Runtime struct {
	Name string
	// Pause and Snapshotter are the settings in effect, the runtime's defaults included.
	Pause, Snapshotter string
	// Registries are those for which Docker or CRI-O has a mirror or a CA, or does without TLS.
	Registries []spec.Registry
	// Users are the site's own containers in Docker, and the pods that mount its socket.
	Users []string
	// Others are the files and folders of the runtimes that kubespray installs beside runc: crun, youki, gVisor and Kata.
	Others []string
	// EtcdInDocker is set where the host's service etcd starts a container.
	EtcdInDocker bool
}

// RuntimeName is the runtime that the kubelet's files name. A host that has none gets containerd.
func (h *Host) RuntimeName() string {
	if h.Runtime == nil {
		return spec.Containerd
	}
	return cmp.Or(h.Runtime.Name, spec.Containerd)
}

// OnContainerd is false for a node that runs its pods with Docker or CRI-O.
func (h *Host) OnContainerd() bool { return h.RuntimeName() == spec.Containerd }

// RuntimeActive reports whether that runtime's service runs.
func (h *Host) RuntimeActive() bool { return h.Units[h.RuntimeName()+".service"].Active }

// EtcdInDocker reports whether the host's member of etcd runs in a container of Docker's.
func (h *Host) EtcdInDocker() bool { return h.Runtime != nil && h.Runtime.EtcdInDocker }

// BetweenRuntimes reports whether an earlier run has begun to change the node's runtime, and has not seen that work.
func (h *Host) BetweenRuntimes() bool {
	return h.Pending[spec.RuntimeMove] || h.Pending[spec.RuntimeReturn]
}

// FormerRuntime is what a node had before kubejet moved it to containerd.
type FormerRuntime struct {
	Name string
	// Line is the minor of Kubernetes that the kubelet's old files are for, and Socket the Node's annotation.
	Line, Socket string
}

// String is the content of the file spec.MovedFrom.
func (f FormerRuntime) String() string { return f.Name + " " + f.Line + " " + f.Socket + "\n" }

// FormerRuntime is the zero value for a node that kubejet has not moved.
func (h *Host) FormerRuntime() FormerRuntime {
	words := append(strings.Fields(h.Text(spec.MovedFrom)), "", "", "")
	return FormerRuntime{Name: words[0], Line: words[1], Socket: words[2]}
}

// Reports tells whether the node's kubelet says that it uses the runtime.
func (n *Node) Reports(runtime string) bool {
	return strings.HasPrefix(strings.Replace(n.Runtime, "cri-o", spec.CRIO, 1), runtime+":")
}
