package adopt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/configfile"

	corev1 "k8s.io/api/core/v1"

	kubeproxyv1 "k8s.io/kube-proxy/config/v1alpha1"

	kubeletv1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// This file reads an adopted cluster's settings from its hosts and objects, under the names of kubespray's variables.

// endpointOf is where the nodes dial the API, or "" if only the inventory can say.
func endpointOf(site *facts.Site, controlPlanes []string) string {
	if site.API != nil {
		if server := facts.ServerIn(site.API.Adopted.Data("kube-proxy", "kubeconfig.conf")); server != "" {
			return server
		}
	}
	if controlPlane := firstControlPlane(site, controlPlanes); site.Builder == facts.Kubeadm && controlPlane != nil {
		return cmp.Or(site.Record.Settings[facts.EndpointSetting], facts.ServerIn(controlPlane.Text(spec.AdminConf)))
	}
	return site.Record.Settings[facts.EndpointSetting]
}

func firstControlPlane(site *facts.Site, controlPlanes []string) *facts.Host {
	for _, name := range controlPlanes {
		if host := site.Hosts[name]; host != nil && host.Cluster() == facts.Fingerprint(site.CA) && host.Joined() && host.Manifest(spec.APIServer) != "" {
			return host
		}
	}
	return nil
}

// reading is a record in the making.
type reading struct {
	facts.Record
	site *facts.Site
}

func (r reading) set(variable, value string) {
	if value != "" {
		r.Settings[variable] = value
	}
}

func (r reading) switched(variable string, on bool) { r.Settings[variable] = strconv.FormatBool(on) }

// image also takes the tag for the version, unless that variable is "".
func (r reading) image(role, name, variable string) {
	if name == "" {
		return
	}
	r.Images[role] = name
	if version := facts.Submatch(`:v?(\d+\.\d+[\w.-]*)(?:@|$)`, name); variable != "" && version != "" {
		r.Versions[variable] = version
	}
}

// recordOf makes the cluster's record from what runs. What cannot be seen just now stays as it was last recorded.
func recordOf(site *facts.Site, controlPlanes []string) facts.Record {
	r := reading{facts.Record{Format: facts.Format, Builder: site.Builder, SiteKeys: site.Record.SiteKeys}, site}
	r.Versions, r.Images, r.Settings = map[string]string{}, map[string]string{}, map[string]string{}
	maps.Copy(r.Versions, site.Record.Versions)
	maps.Copy(r.Images, site.Record.Images)
	maps.Copy(r.Settings, site.Record.Settings)
	controlPlane := firstControlPlane(site, controlPlanes)
	if controlPlane != nil {
		r.SiteKeys = r.readControlPlane(controlPlane)
	}
	r.readMembers()
	if site.API != nil {
		r.readObjects(site.API.Adopted)
	}
	r.readEndpoint(endpointOf(site, controlPlanes), controlPlane)
	r.Fixed = map[string]string{}
	for _, name := range []string{"cluster_name", "kube_network_plugin", "etcd_deployment_type"} {
		if value := r.Settings[name]; value != "" {
			r.Fixed[name] = value
		}
	}
	return r.Record
}

// ranges takes a flag that holds one range, or one of each family.
func (r reading) ranges(variable, flag string) {
	for written := range strings.SplitSeq(flag, ",") {
		if strings.Contains(written, ":") {
			r.set(variable+"_ipv6", written)
		} else {
			r.set(variable, written)
		}
	}
}

// readControlPlane gives the path of an encryption config that is the site's own.
func (r reading) readControlPlane(controlPlane *facts.Host) (siteKeys string) {
	server, controller := facts.PodFlags(controlPlane.Manifest(spec.APIServer)), facts.PodFlags(controlPlane.Manifest(spec.ControllerManager))
	r.ranges("kube_service_addresses", server["service-cluster-ip-range"])
	r.ranges("kube_pods_subnet", controller["cluster-cidr"])
	r.switched("ipv6_stack", strings.Contains(server["service-cluster-ip-range"], ","))
	if controller["allocate-node-cidrs"] == "true" {
		r.set("kube_network_node_prefix", cmp.Or(controller["node-cidr-mask-size-ipv4"], controller["node-cidr-mask-size"], "24"))
		r.set("kube_network_node_prefix_ipv6", controller["node-cidr-mask-size-ipv6"])
	}
	r.set("cluster_name", controller["cluster-name"])
	r.set("kube_apiserver_port", server["secure-port"])
	r.set("kube_apiserver_node_port_range", cmp.Or(server["service-node-port-range"], "30000-32767"))
	r.set("etcd_deployment_type", spec.EtcdCluster{OnHost: r.site.HostEtcd}.Kind())
	r.switched("kubernetes_audit", server["audit-log-path"] != "")
	r.switched("kube_oidc_auth", server["oidc-issuer-url"] != "")
	r.set("kube_oidc_url", server["oidc-issuer-url"])
	r.set("kube_oidc_client_id", server["oidc-client-id"])
	if delete(r.Settings, facts.NoAnonymousSetting); configfile.Same(server["anonymous-auth"], "false") {
		r.switched(facts.NoAnonymousSetting, true)
	}

	var kubelet kubeletv1.KubeletConfiguration
	if _, config := controlPlane.KubeletFiles(); yaml.Unmarshal(controlPlane.Files[config].Content, &kubelet) == nil && kubelet.ClusterDomain != "" {
		r.set("dns_domain", kubelet.ClusterDomain)
		r.switched("kubelet_rotate_server_certificates", kubelet.ServerTLSBootstrap)
		if len(kubelet.ClusterDNS) > 0 {
			address, _ := netip.ParseAddr(kubelet.ClusterDNS[0]) // anything else is not the cache's
			if r.switched("enable_nodelocaldns", address.IsLinkLocalUnicast()); address.IsLinkLocalUnicast() {
				r.set("nodelocaldns_ip", address.String())
			} else {
				r.set(facts.DNSSetting, kubelet.ClusterDNS[0])
			}
		}
	}

	pod := facts.ParsePod(controlPlane.Manifest(spec.APIServer))
	if pod == nil {
		return r.SiteKeys
	}
	r.Images[spec.KubeRole] = strings.Replace(pod.Spec.Containers[0].Image, "/"+spec.APIServer+":", ":", 1)
	r.Versions["kube_version"] = r.site.Version.String()
	keys := server[spec.EncryptionFlag]
	usual := keys == spec.EncryptionConfig || keys == spec.KubeDir+"/ssl/secrets_encryption.yaml"
	if r.switched("kube_encrypt_secret_data", usual); usual || keys == "" {
		return ""
	}
	return onHost(pod, keys)
}

func podImageOf(manifest string) string {
	if pod := facts.ParsePod(manifest); pod != nil {
		return pod.Spec.Containers[0].Image
	}
	return ""
}

// readMembers goes through the hosts backwards, so that the first by name counts.
func (r reading) readMembers() {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.site.Hosts))) {
		host := r.site.Hosts[name]
		if version := host.EtcdVersion(); version != (spec.Version{}) && (host.Joined() || host.Health.Etcd) {
			r.Versions["etcd_version"] = version.String()
			r.set("etcd_data_dir", host.EtcdFlags()["data-dir"])
		}
		if !host.Joined() || host.Runtime == nil || host.Cluster() != facts.Fingerprint(r.site.CA) {
			continue
		}
		maps.Copy(r.Versions, host.RuntimeVersions())
		r.set("containerd_snapshotter", host.Runtime.Snapshotter)
		r.image("pod_infra", host.Runtime.Pause, "pod_infra_version")
		r.image(spec.Etcd, podImageOf(host.Manifest(spec.Etcd)), "")
		r.image("kube_vip", podImageOf(host.Text(spec.ManifestDir+"/kube-vip.yml")), "kube_vip_version")
		for _, kind := range []string{spec.Nginx, spec.HAProxy} {
			if image := podImageOf(host.Text((&spec.Proxy{Kind: kind}).Manifest())); image != "" {
				r.image(kind, image, kind+"_image_tag")
				r.set("loadbalancer_apiserver_type", kind)
			}
		}
		// Calico's pool is not in the API where etcd is its datastore.
		if slices.ContainsFunc(host.Addresses, func(address facts.Address) bool { return address.Link == "tunl0" }) && r.Settings["calico_ipip_mode"] == "" {
			r.set("calico_ipip_mode", "Always")
			r.set("calico_vxlan_mode", "Never")
		}
	}
}

// agentRoles give the roles and version variables of the images that kubejet knows, by how their repository ends.
var agentRoles = map[string][2]string{
	"calico/node": {"calico_node", "calico_version"}, "calico/cni": {"calico_cni", ""}, "cilium/cilium": {"cilium", "cilium_version"},
	"/flannel": {"flannel", "flannel_version"}, "/flannel-cni-plugin": {"flannel_init", "flannel_cni_version"},
}

func (r reading) readObjects(objects *facts.AdoptedObjects) {
	maps.DeleteFunc(r.Images, func(role, _ string) bool { return facts.IsAgent(role) })
	r.set("kube_network_plugin", spec.OwnCNI)
	for _, set := range objects.DaemonSets {
		pod := set.Spec.Template.Spec
		switch part := partOf(set.Name); part {
		case "":
		case dnsCache:
			r.image(dnsCache, pod.Containers[0].Image, "nodelocaldns_version")
		default:
			r.readAgent(pod)
			if part != multus && r.Settings["kube_network_plugin"] == spec.OwnCNI {
				r.set("kube_network_plugin", part)
			}
		}
	}
	autoscaler := objects.Deployment(autoscalerName)
	if r.switched("enable_dns_autoscaler", autoscaler != nil); autoscaler != nil {
		r.image("dnsautoscaler", autoscaler.Spec.Template.Spec.Containers[0].Image, "dnsautoscaler_version")
	}
	if objects.CoreDNS != nil && objects.DNSService.IsValid() {
		r.set(facts.DNSSetting, objects.DNSService.String())
		r.set("dns_mode", "coredns")
		r.image("coredns", objects.CoreDNS.Spec.Template.Spec.Containers[0].Image, "coredns_version")
	} else {
		r.set("dns_mode", "none")
	}
	r.readKubeProxy(objects)
	r.readNetwork(objects)
}

func (r reading) readAgent(pod corev1.PodSpec) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		repository := cmp.Or(spec.SplitImage(container.Image).Repo, strings.Split(container.Image, "@")[0])
		role := [2]string{facts.AgentRole + path.Base(repository)}
		for ending, known := range agentRoles {
			if strings.HasSuffix(repository, ending) {
				role = known
			}
		}
		r.image(role[0], container.Image, role[1])
	}
}

func (r reading) readKubeProxy(objects *facts.AdoptedObjects) {
	proxy := objects.DaemonSet("kube-proxy")
	r.switched("kube_proxy_remove", proxy == nil)
	var config kubeproxyv1.KubeProxyConfiguration
	if proxy != nil && yaml.Unmarshal([]byte(objects.Data("kube-proxy", "config.conf")), &config) == nil {
		r.set("kube_proxy_mode", cmp.Or(string(config.Mode), spec.IPTables))
		if r.Settings["kube_pods_subnet"] == "" {
			r.ranges("kube_pods_subnet", config.ClusterCIDR)
		}
	}
	// As in a record of our own, this is the version that all of the cluster has reached.
	r.Versions["kube_version"] = r.site.OldestNode().String()
}

func (r reading) readNetwork(objects *facts.AdoptedObjects) {
	delete(r.Settings, facts.FixedNetworkSetting)
	delete(r.Images, facts.TyphaRole)
	switch r.Settings["kube_network_plugin"] {
	case spec.Calico:
		r.set("calico_network_backend", objects.Data("calico-config", "calico_backend"))
		datastore := "kdd"
		if objects.Data("calico-config", "etcd_endpoints") != "" {
			datastore = "etcd"
		}
		r.set("calico_datastore", datastore)
		r.switched("typha_enabled", objects.Deployment("calico-typha") != nil)
		for role, name := range map[string]string{"calico_policy": "calico-kube-controllers", facts.TyphaRole: "calico-typha"} {
			if deployment := objects.Deployment(name); deployment != nil {
				r.image(role, deployment.Spec.Template.Spec.Containers[0].Image, "")
			}
		}
		// Calico's operator would undo any change, and the manifest that kubejet upgrades from is not the one for etcd.
		if agent := objects.DaemonSet("calico-node"); datastore == "etcd" || agent == nil || len(agent.OwnerReferences) > 0 {
			r.switched(facts.FixedNetworkSetting, true)
		}
		if pool := objects.CalicoPool; pool != nil {
			r.set("calico_pool_cidr", pool.CIDR)
			r.set("calico_pool_blocksize", strconv.Itoa(cmp.Or(pool.BlockSize, 26)))
			r.set("calico_ipip_mode", cmp.Or(pool.IPIP, "Never"))
			r.set("calico_vxlan_mode", cmp.Or(pool.VXLAN, "Never"))
		}
	case spec.Cilium:
		// Each of these needs more objects than a key of the ConfigMap, or would cut the nodes apart while it rolls out.
		for variable, key := range map[string]string{
			"cilium_l2announcements": "enable-l2-announcements", "cilium_enable_bgp_control_plane": "enable-bgp-control-plane",
			"cilium_gateway_api_enabled": "enable-gateway-api", "cilium_encryption_node_encryption": "encrypt-node",
		} {
			r.switched(variable, configfile.Same(objects.Data("cilium-config", key), "true"))
		}
		has := func(key string) string { return objects.Data("cilium-config", key) }
		r.switched("cilium_encryption_enabled", configfile.Same(has("enable-wireguard"), "true") || configfile.Same(has("enable-ipsec"), "true"))
		r.set("cilium_ipam_mode", has("ipam"))
		if r.set("cilium_tunnel_mode", cmp.Or(has("tunnel-protocol"), has("tunnel"))); has("routing-mode") == "native" {
			r.set("cilium_tunnel_mode", "disabled")
		}
	case spec.Flannel:
		var config struct {
			Backend struct {
				Type string
				Port int
			}
		}
		if json.Unmarshal([]byte(objects.Data("kube-flannel-cfg", "net-conf.json")), &config) == nil {
			r.set("flannel_backend_type", config.Backend.Type)
			r.set("flannel_vxlan_port", strconv.Itoa(cmp.Or(config.Backend.Port, 8472)))
		}
	}
}

// readEndpoint takes any server but loopback for a balancer, even where it is one control plane.
func (r reading) readEndpoint(server string, controlPlane *facts.Host) {
	endpoint, known := facts.ParseEndpoint(server)
	if !known {
		return
	}
	r.set(facts.EndpointSetting, server)
	if r.switched("loadbalancer_apiserver_localhost", endpoint.Host == "127.0.0.1"); endpoint.Host == "127.0.0.1" {
		return
	}
	address := endpoint.Host
	if controlPlane != nil {
		address = cmp.Or(facts.Submatch(`(?m)^([\d.]+)(?:[ \t]+\S+)*[ \t]+`+regexp.QuoteMeta(address)+`(?:\s|$)`, controlPlane.Text("/etc/hosts")), address)
	}
	r.set("apiserver_loadbalancer_domain_name", endpoint.Host)
	r.set("loadbalancer_apiserver", fmt.Sprintf("{address: %q, port: %d}", address, endpoint.Port))
}
