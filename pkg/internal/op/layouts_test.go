//go:build !race

package op

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubejet/kubejet/pkg/internal/fake/sim"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/step"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/kube"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

func (c *cluster) kubeProxyConfig() (config string) {
	for _, name := range c.site.API.Names("configmaps") {
		c.site.API.Edit("configmaps", name, func(object *kube.Object) {
			if object.GetName() == "kube-proxy" {
				config, _, _ = unstructured.NestedString(object.Object, "data", "config.conf")
			}
		})
	}
	return config
}

func TestSimulatedVariablesWorkOnEveryLayout(t *testing.T) {
	for layout, kubeletConfig := range map[string]string{"own": spec.KubeletConfig, "kubeadm": spec.KubeletConfig, "kubespray": spec.KubesprayKubeletConfig} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t, layout, map[string]string{
					"own": "kube_network_plugin: bridge", "kubespray": "etcd_deployment_type: host\nevent_ttl_duration: 1h",
				}[layout])
				if layout == "own" {
					c.carryOut("apply", Apply{})
				} else {
					c.site.BuildAs(facts.Builder(layout))
				}
				c.set(`{kubelet_max_pods: 50, kubelet_logfiles_max_nr: 7, kube_resolv_conf: /etc/pods.conf, kubelet_pod_pids_limit: 4000,
  kubelet_config_extra_args: {serializeImagePulls: false}, kube_feature_gates: [Some=true],
  kube_proxy_nodeport_addresses_cidr: 192.0.2.0/24, kube_proxy_conntrack_min: 0, kube_proxy_masquerade_all: true}`)
				c.carryOut("apply", Apply{})
				c.expectIdle()
				c.add("w3")
				c.carryOut("add", AddNodes{[]string{"w3"}})

				for _, name := range []string{"cp1", "w1", "w3"} {
					contains(t, c.site.Host(name).Text(kubeletConfig), "maxPods: 50\n", "containerLogMaxFiles: 7\n", "resolvConf: /etc/pods.conf\n",
						"podPidsLimit: 4000\n", "serializeImagePulls: false\n", "Some: true\n")
				}
				contains(t, c.kubeProxyConfig(), "- 192.0.2.0/24\n", "min: 0\n", "masqueradeAll: true\n", "Some: true")
			})
		})
	}
}

// Each component's files are on record under its parts, so this runs the action of every part that has one.
func TestSimulatedPartsPutTheirFilesBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", `{kube_network_plugin: bridge, etcd_deployment_type: host, auto_renew_certificates: true, kubejet_etcd_backup_schedule: daily,
  containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "https://hub.example"}]}]}`)
		c.carryOut("apply", Apply{})
		var tried []string
		for _, name := range []string{"cp2", "w1"} {
			host := c.site.Host(name)
			for _, record := range slices.Sorted(maps.Keys(host.Files)) {
				part, isRecord := strings.CutPrefix(record, spec.StateDir+"/owned/")
				if !isRecord || slices.Contains(tried, part) {
					continue
				}
				before := map[string]string{}
				for path := range strings.FieldsSeq(host.Text(record)) {
					if strings.HasPrefix(path, "/etc/") && !strings.HasSuffix(path, ".pem") {
						before[path] = host.Text(path)
						delete(host.Files, path)
					}
				}
				if len(before) == 0 {
					continue
				}
				tried = append(tried, part)
				c.carryOut("apply", Apply{})
				for path, content := range before {
					same(t, name+" "+path, host.Text(path), content)
				}
				c.expectIdle()
			}
		}
		contains(t, strings.Join(tried, " "), "api-proxy", "bridge", "containerd", "etcd", "k8s-certs-renew", "kubelet", "sysctls")
	})
}

func TestSimulatedDoctorReadsTheHostsAgainIfTheAPIFailsMeanwhile(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "own", "kube_network_plugin: bridge")
		c.carryOut("apply", Apply{})
		c.site.API.Refuse = func(request *http.Request) error {
			if strings.HasSuffix(request.URL.Path, "/pods") {
				return apierrors.NewInternalError(errors.New("etcdserver: request timed out"))
			}
			return nil
		}
		c.site.Calls()
		must(Examine(t.Context(), c.command()))
		probes := lists.Filter(c.site.Calls(), func(call sim.Call) bool { return call.Host == "cp1" && call.Name == "probe" })
		same(t, "probes of cp1", len(probes), 2)
	})
}

func TestSimulatedAnEtcdWithNoHealthPageIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, "kubespray", "etcd_deployment_type: host\nevent_ttl_duration: 1h\n")
		c.site.BuildAs(facts.Kubespray)
		look := func() (restarted, refusals string) {
			proposal := must(Apply{}.Propose(t.Context(), c.command()))
			members := lists.Filter(proposal.Steps(), func(each step.Step) bool { return each.Disrupts == step.EtcdMember })
			return strings.Join(lists.Map(members, func(each step.Step) string { return each.Host }), " "), strings.Join(ids(proposal.Refusals), ", ")
		}
		expect := func(state, restarted, refusals string) {
			gotRestarted, gotRefusals := look()
			same(t, "restarts with "+state, gotRestarted, restarted)
			same(t, "refusals with "+state, gotRefusals, refusals)
		}
		expect("a healthy etcd", "", "")
		c.site.EtcdRefusal = status.Error(codes.PermissionDenied, "not for you")
		expect("an etcd that serves only the API", "", "")
		c.site.EtcdRefusal, c.site.Host("cp3").Active["etcd.service"] = nil, false
		expect("a member that is down", "cp3", "")
		c.site.EtcdErrors = []string{"memberID:42 alarm:NOSPACE "}
		_, refusals := look()
		contains(t, refusals, "etcd-full")
	})
}
