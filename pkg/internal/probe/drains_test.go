package probe

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fake"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// gate is a webhook that the pods of web serve.
const gate = `- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: shop}}}
- {apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {selector: {app: web}}}
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: gate}, webhooks: [
    {name: gate.example.org, clientConfig: {service: {namespace: shop, name: web}}, rules: [{operations: ["*"], apiGroups: ["*"], resources: ["*"]}], %s}]}`

const kubeProxy = `- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
- {apiVersion: v1, kind: Pod, metadata: {name: kube-proxy-1, namespace: kube-system, ownerReferences: [{kind: DaemonSet, controller: true}]},
   spec: {nodeName: w1, hostNetwork: true, priorityClassName: system-node-critical}}`

const quota = `- {apiVersion: v1, kind: ResourceQuota, metadata: {name: tight, namespace: shop}, status: {hard: {pods: 2}, used: {pods: %d}}}`

func TestWhatADrainWouldDo(t *testing.T) {
	one := fake.ReplicaSet("web", 1, "") + "\n" + fake.Replica("web", 1, "w1", true, "")
	two := func(spec string) string {
		return fake.ReplicaSet("web", 2, spec) + "\n" + fake.Replica("web", 1, "w1", true, "") + "\n" + fake.Replica("web", 2, "w1", true, "")
	}
	down := apierrors.NewInternalError(errors.New(`failed calling webhook "gate.example.org"`))
	full := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "web", errors.New("exceeded quota: tight, requested: pods=1"))
	stranded := []string{one, fake.Node("w2", 0), kubeProxy, fmt.Sprintf(gate, "namespaceSelector: {matchExpressions: [{key: team, operator: DoesNotExist}]}")}
	for _, test := range []struct {
		name           string
		objects        []string
		refusal        error
		drain          Drain
		stops, refused string
	}{
		{name: "two replicas with room elsewhere", objects: []string{two("")}},
		{name: "one replica", objects: []string{one}, stops: "it has one replica"},
		{name: "no room", objects: []string{two(""), fake.Node("w2", 0)}, stops: "no other node has room"},
		{name: "a node selector", objects: []string{two("nodeSelector: {kubernetes.io/hostname: w1}")}, stops: "no other node may run it"},
		{name: "a local volume", stops: "its volume is on this node", objects: []string{
			two("volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"),
			`- {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {claimRef: {namespace: shop, name: data},
			   nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [w1]}]}]}}}}`,
		}},
		{name: "a webhook that is down", objects: []string{two("")}, refusal: down, refused: "gate.example.org"},
		{name: "a quota that the pod's own share satisfies", objects: []string{two(""), fmt.Sprintf(quota, 2)}, refusal: full},
		{name: "an overdrawn quota", objects: []string{two(""), fmt.Sprintf(quota, 3)}, refusal: full, refused: "exceeded quota"},
		{name: "a webhook that admits itself", objects: []string{one, fmt.Sprintf(gate, "")}, stops: "one replica", refused: "its own next pod"},
		{name: "one that fails open", objects: []string{one, fmt.Sprintf(gate, "failurePolicy: Ignore")}, stops: "one replica"},
		{name: "one that passes over itself", objects: []string{one, fmt.Sprintf(gate, "namespaceSelector: {matchLabels: {team: other}}")}, stops: "one replica"},
		{name: "one with no other node", objects: stranded, stops: "one replica"},
		{name: "that, and a reboot", objects: stranded, drain: Drain{Reboots: true}, stops: "one replica", refused: "the node's own kube-proxy-1"},
		{name: "that, and a removal", objects: stranded, drain: Drain{Leaves: true}, stops: "one replica", refused: "no node left"},
		{name: "one that can move", objects: []string{two(""), fmt.Sprintf(gate, "")}},
	} {
		t.Run(test.name, func(t *testing.T) {
			api := fake.NewAPI(fake.Node("w1", 9), fake.Node("w2", 9), strings.ReplaceAll(strings.Join(test.objects, "\n"), "\t", ""))
			api.Admit = func(*kube.Object) error { return test.refusal }
			pods := len(api.Names("pods"))
			test.drain.Node = "w1"
			found, err := Drains(t.Context(), api.Client, []Drain{test.drain})
			if err != nil {
				t.Fatal(err)
			}
			expect := func(what string, notes []facts.NodeNote, want string) {
				if len(notes) != min(1, len(want)) || !strings.Contains(fmt.Sprint(notes), want) {
					t.Errorf("%s: got %v, want %q", what, notes, want)
				}
			}
			expect("stops", found.Stopping, test.stops)
			expect("refused", found.Refused, test.refused)
			if found.Movable["ReplicaSet shop/web"] != (test.stops == "") || len(api.Names("pods")) != pods {
				t.Errorf("movable are %v, and the pods %v", found.Movable, api.Names("pods"))
			}
		})
	}
}

func TestANodeWhoseLeaseIsRenewedIsNotDead(t *testing.T) {
	for _, renews := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			api := fake.NewAPI(fake.Node("w1", 9))
			renew := func() {
				api.Put(`- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: w1, namespace: kube-node-lease}, spec: {leaseDurationSeconds: 40, renewTime: "` +
					time.Now().UTC().Format("2006-01-02T15:04:05.000000Z") + `"}}`)
			}
			if renew(); renews {
				time.AfterFunc(10*time.Second, renew)
			}
			found, err := Workloads(t.Context(), api.Client, map[string]*facts.Node{"w1": {Name: "w1"}}, []string{"w1"}, true)
			if err != nil || found.Alive["w1"] != renews {
				t.Errorf("with renewals %t: got %+v and %v", renews, found, err)
			}
		})
	}
}

func TestTheTrialQuotesWhyPodsDoNotStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := fake.NewAPI()
		api.Admit = func(pod *kube.Object) error {
			pod.Object["status"] = map[string]map[string]any{
				"well":   {"phase": "Running", "conditions": []any{map[string]any{"type": "Ready", "status": "True"}}},
				"full":   {"phase": "Failed", "reason": "OutOfpods"},
				"broken": {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no such device"},
				"stuck":  {"phase": "Pending"},
			}[kube.Text(pod.Object, "spec", "nodeName")]
			return nil
		}
		trials := TryPods(t.Context(), api.Client, map[string]string{"well": "pause", "full": "pause", "broken": "pause", "stuck": "pause"})
		if len(trials.Failures) != 2 || !strings.Contains(trials.Failures["broken"], "no such device") || trials.Failures["stuck"] == "" || trials.Refusal != nil {
			t.Errorf("got %+v", trials)
		}
		if left := api.Names("pods"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}
