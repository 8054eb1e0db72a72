//go:build lab

package e2e

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/cert"

	"github.com/kubejet/kubejet/test/lab"
)

// This file makes a cluster hostile, and leaves it healthy.

//go:embed testdata/hostile.yaml
var hostileObjects string

const (
	tenantImage = lab.Registry + "/tenant:lab"
	// fewPods lets a handful of pods fill a worker.
	fewPods = "kubelet_max_pods: 9\n"
)

// gateHook has to admit every pod outside the namespaces that it is told to pass over.
const gateHook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
  - name: gate.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig: {caBundle: %s, service: {namespace: gate, name: gate}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [gate]}]}`

// extraRuntime is added as NVIDIA's tool does it, which also rewrites every quote.
const extraRuntime = `
sed -i "s/'/\"/g" /etc/containerd/config.toml
cat >>/etc/containerd/config.toml <<'TOML'

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.extra]
  runtime_type = "io.containerd.runc.v2"
  options = { SystemdCgroup = true, BinaryName = "/usr/local/bin/runc" }
TOML
systemctl restart containerd`

var tenantPublished sync.Once

// makeHostile starts the tenants, with their database on the first worker, and then closes the webhook in front of them.
func (w *world) makeHostile() {
	tenantPublished.Do(func() {
		build := exec.CommandContext(running, "go", "build", "-o", w.file("tenant"), "../lab/cmd/tenant")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		w.check(build.Run())
		w.check(site.Image(running, "tenant:lab", w.file("tenant")))
	})
	chain, key, err := cert.GenerateSelfSignedCertKey("gate.gate.svc", nil, nil)
	w.check(err)
	w.on(w.workers[0], "install -d -m 777 /srv/db; echo precious >/srv/db/file"+extraRuntime)
	w.create(strings.NewReplacer(
		"@TENANT@", tenantImage, "@BUSYBOX@", lab.BusyboxImage, "@STORAGE@", w.workers[0], "@PEM@", strconv.Quote(string(chain)+string(key)),
		"@POD@", "{runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}",
		"@CONTAINER@", "{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}",
		"@PROBE@", "{tcpSocket: {port: 8080}, periodSeconds: 2, timeoutSeconds: 5}",
	).Replace(hostileObjects))
	w.awaitTenants()
	w.create(fmt.Sprintf(gateHook, encoded(string(chain))))
	w.eventually(w.admin, "kubectl run trial --image none --dry-run=server")
}

// endHostility takes away all but the runtime.
func (w *world) endHostility() {
	w.kubectl("delete validatingwebhookconfiguration gate")
	w.kubectl("-n kube-system delete resourcequota/roomy networkpolicy/default-deny networkpolicy/cluster-services")
	w.kubectl("delete namespace/shop namespace/gate pv/shop-db runtimeclass/extra --wait=false")
}

func (w *world) awaitTenants() {
	w.Helper()
	w.eventually(w.admin, `ready=$(kubectl get -A deployments,statefulsets -o jsonpath='{range .items[*]}{.metadata.name}={.status.readyReplicas} {end}')
		for wanted in web=2 gate=2 db=1; do grep -qw $wanted <<<"$ready"; done`)
}

// fill takes every free place on the workers, and leaves no pod waiting for one.
func (w *world) fill() {
	w.Helper()
	w.eventually(w.admin, `room=0
		pods=$(kubectl get pods -A --field-selector status.phase!=Failed -o jsonpath='{range .items[*]}{.spec.nodeName} {.metadata.labels.app}{"\n"}{end}')
		for node in `+strings.Join(w.workers, " ")+`; do
			places=$(kubectl get node $node -o jsonpath='{.status.allocatable.pods}')
			room=$((room + places - $(grep "^$node " <<<"$pods" | grep -vc ' filler$')))
		done
		kubectl -n shop scale deployment filler --replicas $room
		kubectl -n shop rollout status deployment filler --timeout 30s`)
}

// operateStorage does as Longhorn does: its budget allows no disruption until the pod's node is cordoned.
func (w *world) operateStorage(view *clusterView) {
	budgets, storage := view.client.PolicyV1().PodDisruptionBudgets("shop"), w.workers[0]
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
	}}
	// What fails is tried again in the next round.
	view.every(2*time.Second, func(ctx context.Context) {
		if view.cordoned(storage) {
			_ = budgets.Delete(ctx, budget.Name, metav1.DeleteOptions{})
		} else {
			_, _ = budgets.Create(ctx, budget, metav1.CreateOptions{})
		}
	})
	w.eventually(w.admin, "kubectl -n shop get pdb db -o jsonpath='{.status.currentHealthy}' | grep -x 1")
}
