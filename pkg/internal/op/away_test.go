package op

import (
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (w *world) sendAway(name string) {
	node := w.api.Nodes[name]
	node.Unschedulable, node.Annotations = true, map[string]string{spec.MaintenanceNote: `{"reason": "new fan"}`}
}

func TestApplyPassesOverANodeInMaintenance(t *testing.T) {
	w := running(t, 1, 2, "")
	w.sendAway("w2")
	w.configure("kubelet_max_pods: 50\n")
	same(t, "restarts", labels(w.plan(), restarting), []string{"cp1 kubelet", "w1 kubelet"})

	w.api.Nodes["w2"].Unschedulable = false
	same(t, "restarts once it is uncordoned by hand", labels(w.plan(), restarting), []string{"cp1 kubelet", "w1 kubelet", "w2 kubelet"})

	w.sendAway("w2")
	delete(w.hosts, "w2")
	if proposal := w.apply(); proposal.Err() != nil || proposal.Incomplete != nil {
		t.Errorf("with its host off, apply ends with %v and %v", proposal.Err(), proposal.Incomplete)
	}
}
