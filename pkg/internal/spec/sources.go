package spec

import (
	"fmt"
	"net/url"
	"strings"
)

// Delivery is how files and images get to the hosts.
type Delivery int

// With Pulled, each host downloads its own files and images. With Sent, the operator's machine downloads and sends them. With Bundled, it sends
// them from a bundle.
const (
	Pulled Delivery = iota
	Sent
	Bundled
)

// MirrorDir holds the CAs and client certificates of mirrors on a node.
const MirrorDir = "/etc/kubejet/mirrors"

// MirrorTLS is PEM text. Client is a certificate and its key.
type MirrorTLS struct{ CA, Client string }

// MirrorPaths are where a node keeps a mirror's MirrorTLS.
func MirrorPaths(host string) (ca, client string) {
	folder := MirrorDir + "/" + strings.NewReplacer(":", "_", "[", "", "]", "").Replace(host)
	return folder + "/ca.crt", folder + "/client.pem"
}

// Dialled is a URL's host, with its port unless that is the usual one.
func Dialled(location *url.URL) string {
	return strings.ToLower(strings.TrimSuffix(location.Host, map[string]string{"https": ":443", "http": ":80"}[location.Scheme]))
}

// ServedBy is the host that is dialled for a registry, by which its login is looked up.
func ServedBy(registry string) string {
	if registry == "docker.io" {
		return "registry-1.docker.io"
	}
	return registry
}

// SourcesOf are the hosts from which a node gets its files and images, some more than once.
func (c *Cluster) SourcesOf(node *Node) (hosts []string) {
	var locations []string
	for _, file := range node.Programs.All() {
		locations = append(locations, file.URL)
	}
	for _, image := range c.images(node.ControlPlane, false) {
		locations = append(locations, image.Source().Repo)
	}
	for _, registry := range node.Runtime.Registries {
		for _, mirror := range registry.Mirrors {
			locations = append(locations, mirror.Host)
		}
	}
	for _, location := range locations {
		hosts = append(hosts, HostIn(location))
	}
	return hosts
}

// HostIn is the host of a URL, which may lack its scheme.
func HostIn(location string) string {
	if !strings.Contains(location, "://") {
		location = "//" + location
	}
	parsed, err := url.Parse(location)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

// RelayDir holds what a host passes on to the others during a run.
const RelayDir = "/var/lib/kubejet-relay"

// RelayPort is where they ask for it. The NodePorts are open between nodes, and Kubernetes hands out the lowest 86 of the usual range last.
func (n Network) RelayPort() uint16 {
	var first, last uint16
	_, _ = fmt.Sscanf(n.NodePorts, "%d-%d", &first, &last) // resolve has checked it
	return first + min(83, last-first)
}
