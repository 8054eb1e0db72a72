package probe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
)

// apiServer serves lists, given as YAML by the last word of their path.
func apiServer(t *testing.T, lists map[string]string) *kube.Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		items, err := yaml.YAMLToJSON([]byte(lists[r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]]))
		if err != nil {
			t.Error(err)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"items": %s}`, items)
	}))
	t.Cleanup(server.Close)
	return &kube.Client{Interface: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}
}

func TestWorkloads(t *testing.T) {
	const (
		owned   = "namespace: shop, ownerReferences: [{kind: StatefulSet, controller: true}]"
		byLabel = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}"
		byName  = "nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [w1]}]}]}}"
	)
	client := apiServer(t, map[string]string{
		"persistentvolumes": fmt.Sprintf(`
- {metadata: {name: here}, spec: {claimRef: {namespace: shop, name: data}, local: {path: /a}, %s}}
- {metadata: {name: elsewhere}, spec: {local: {path: /a}, %s}}
- {metadata: {name: zonal}, spec: {csi: {}, %[3]s}}
- {metadata: {name: disk-with-a-shared-label}, spec: {local: {path: /a}, %[3]s}}
- {metadata: {name: by-name}, spec: {csi: {}, %s}}
- {metadata: {name: folder}, spec: {claimRef: {namespace: shop, name: files}, hostPath: {path: /b}}}
- {metadata: {name: folder-of-another}, spec: {claimRef: {namespace: other, name: files}, hostPath: {path: /b}}}
`, fmt.Sprintf(byLabel, "host", "w1"), fmt.Sprintf(byLabel, "host", "w2"), fmt.Sprintf(byLabel, "zone", "a"), byName),
		"pods": `
- {metadata: {name: bare, namespace: shop}}
- {metadata: {name: ended, namespace: shop}, status: {phase: Succeeded}}
- {metadata: {name: static, annotations: {kubernetes.io/config.mirror: x}}}
- {metadata: {name: check, labels: {kubejet.io/temporary: check}}}
- {metadata: {name: daemon, ownerReferences: [{kind: DaemonSet, controller: true}]}}
- {metadata: {name: web, labels: {app: web}, ` + owned + `}}
- metadata: {name: db, labels: {app: db}, ` + owned + `}
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  spec:
    nodeName: w1
    restartPolicy: Never
    containers: [{volumeMounts: [{name: written}, {name: read, readOnly: true}, {name: socket}]}]
    volumes:
      - {name: claimed, persistentVolumeClaim: {claimName: files}}
      - {name: written, hostPath: {path: /running/db}}
      - {name: read, hostPath: {path: /etc}}
      - {name: socket, hostPath: {path: /run}}
`,
		"poddisruptionbudgets": `
- {metadata: {name: strict, namespace: shop}, spec: {selector: {matchLabels: {app: db}}}, status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}}
- {metadata: {name: healing, namespace: shop}, spec: {selector: {matchLabels: {app: web}}}, status: {expectedPods: 2, currentHealthy: 1, desiredHealthy: 1}}
- {metadata: {name: foreign, namespace: other}, spec: {selector: {}}, status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}}
`,
	})
	nodes := map[string]*facts.Node{}
	for _, name := range []string{"w1", "w2"} {
		nodes[name] = &facts.Node{Name: name, Labels: map[string]string{"host": name, "zone": "a"}}
	}
	got, err := Workloads(t.Context(), client, nodes, []string{"w1"}, false)
	if err != nil {
		t.Fatal(err)
	}
	notes := func(texts ...string) (all []facts.NodeNote) {
		for _, text := range texts {
			all = append(all, facts.NodeNote{Node: "w1", Text: text})
		}
		return all
	}
	want := &facts.Workloads{
		Evictions: map[string]int{"w1": 3}, Alive: map[string]bool{"w1": true},
		AtRisk: notes("local volume here, claimed by shop/data", "local volume disk-with-a-shared-label", "local volume by-name",
			"local volume folder, claimed by shop/files", "pod shop/bare, which has no owner to start it elsewhere",
			"local folder /running/db, which pod shop/db writes to"),
		Blocked:   notes("the disruption budget shop/strict holds pod db: it requires 1 healthy pod(s), and has 1"),
		Ownerless: notes("pod shop/bare"), Movable: map[string]bool{},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
