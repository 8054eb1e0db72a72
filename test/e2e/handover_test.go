//go:build lab

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/kubejet/kubejet/test/lab"
)

const sprayedSwitches = `
metrics_server_enabled: true
metallb_enabled: true
metallb_config: {address_pools: {listed: {ip_range: [192.0.2.0/28]}, widened: {ip_range: [192.0.2.16/28]}}}
kubejet_charts_url: http://` + lab.Operator + `:8080/published
`

func (w *world) pool(name, addresses string) {
	w.create("{apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {name: " + name + ", namespace: metallb-system}, spec: {addresses: [" + addresses + "]}}")
}

// TestHandOver takes over two add-ons as kubespray leaves them.
func TestHandOver(t *testing.T) {
	w := newForeignWorld(t, "kubespray", "1.33")
	for _, program := range []string{"controller", "speaker"} {
		w.check(crane.Copy(lab.BusyboxImage, lab.Registry+"/metallb/"+program+":v0.13.9", crane.Insecure, crane.WithTransport(&http.Transport{DialContext: site.Dial})))
	}
	vars, err := site.Addons(running)
	w.check(err)
	w.write("group_vars/all/addons.yml", vars+sprayedSwitches+w.publishCharts("testdata/charts/metallb", "testdata/charts/metrics-server"))
	w.create(strings.ReplaceAll(string(w.read("testdata/sprayed-addons.yaml")), "REGISTRY", lab.Registry))
	w.kubectl("-n metallb-system rollout status daemonset speaker")
	w.pool("listed", "192.0.2.0/28")
	w.pool("widened", "192.0.2.16/28, 192.0.2.64/26")
	w.pool("unlisted", "192.0.2.32/28")
	kept := func() string {
		return w.kubectl(`get ipaddresspools -A -o jsonpath='{..uid} {..addresses}'; kubectl -n kube-system get service metrics-server -o jsonpath='{..clusterIP}'`)
	}
	workloads := func() []string { return words(w.kubectl("-n metallb-system get deployments,daemonsets -o name")) }
	before := kept()

	w.phase("they are left alone until then", func(*world) {
		w.exits(0, words("addon list"), "foreign", "kubejet addon adopt")
		w.expectNoDrift()
		w.exits(2, words("addon adopt --yes ingress"), "[addon-unknown]", "metrics-server, metallb")
		w.exits(0, words("addon adopt metallb --dry-run"), "metallb 0.13.9", "speaker one node at a time", "widened stays as it is", "[kubespray-outgrown]")
	})
	w.phase("a release that fails is put back", func(*world) {
		speakers := w.kubectl("-n metallb-system get pods -l component=speaker -o name")
		w.exits(1, words("addon adopt --yes metallb -e metallb_log_level=error"), "[rolled-back]", "minReadySeconds")
		w.equal("the workloads", workloads(), "[deployment.apps/controller daemonset.apps/speaker]")
		w.equal("the speakers", w.kubectl("-n metallb-system get pods -l component=speaker -o name"), speakers)
		w.equal("pools and addresses", kept(), before)
		w.expectNoDrift()
	})
	w.phase("a run that is killed goes on", func(*world) {
		w.interrupt(os.Kill, "waiting for the next pod", "addon", "adopt", "metallb")
		w.exits(0, words("plan"), "half handed over")
		w.equal("speakers that still run", len(w.matches("-n metallb-system get pods -l component=speaker", "Running")), 1)
		w.kubejet("addon", "adopt", "--yes", "metallb", "metrics-server")
	})
	w.phase("they are releases like any other", func(*world) {
		w.equal("the workloads", workloads(), "[deployment.apps/metallb-controller daemonset.apps/metallb-speaker]")
		w.expectNone("-n metallb-system get pods", "^speaker-")
		w.equal("pools and addresses", kept(), before)
		w.eventually(w.admin, "kubectl top nodes")
		w.exits(0, words("plan --detailed-exitcode"), "Nothing to do.", "IPAddressPool widened")
		w.exits(0, words("addon adopt --yes metallb"), "Nothing to do.")
		w.kubectl("-n metallb-system delete ipaddresspool widened")
		w.kubejet("addon", "apply", "--yes", "-e", "metallb_log_level=debug")
		w.equal("the chart's pool", w.kubectl("-n metallb-system get ipaddresspool widened -o jsonpath='{..addresses}'"), `["192.0.2.16/28"]`)
		w.expectTidy()
	})
}
