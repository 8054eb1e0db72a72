package adopt

import (
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/spec"
)

// proxyLayout gives a worker its reference's proxy, and changes only the list of servers in it.
type proxyLayout struct{ apiproxy.Own }

// Relisted leaves a worker that has no proxy to the doctor. It was joined by hand.
func (proxyLayout) Relisted(t converge.Target, config converge.File) []converge.File {
	if seen := t.Seen.Text(config.Path); spec.IsProxyConfig(seen) {
		return fileLike(t, &t, config.Path, facts.WithProxyServers(seen, t.Cluster.API.Servers))
	}
	return nil
}

func (l proxyLayout) Files(t converge.Target, config, manifest converge.File) (files []converge.File, wanted []byte) {
	reference := referenceOf(t, manifest.Path)
	if reference == nil {
		return l.Own.Files(t, config, manifest)
	}
	pod := strings.ReplaceAll(reference.Seen.Text(manifest.Path), "path: "+reference.ProxyDir+"\n", "path: "+t.ProxyDir+"\n")
	pod = configfile.AmendPod(pod, func(pod *corev1.Pod) { amendProxyPod(t, &pod.Spec.Containers[0]) })
	files = fileLike(t, reference, manifest.Path, pod)
	for _, source := range []*converge.Target{&t, t.Reference} {
		if source == nil {
			break
		}
		if text := source.Seen.Text(source.ProxyDir + "/" + t.Cluster.API.Proxy.ConfigName()); spec.IsProxyConfig(text) {
			if text = facts.WithProxyServers(amendProxyConfig(t, text), t.Cluster.API.Servers); text != t.Seen.Text(config.Path) {
				files = append(files, converge.File{Path: config.Path, Content: []byte(text)})
			}
			return files, []byte(pod)
		}
	}
	return append(files, config), []byte(pod)
}

const healthPortVariable = "loadbalancer_apiserver_healthcheck_port"

func amendProxyPod(t converge.Target, container *corev1.Container) {
	settings := t.Cluster.API.Proxy
	if t.Cluster.Sets.Any(settings.Kind+"_image_tag") && !strings.HasSuffix(container.Image, ":"+settings.Image.Tag) {
		container.Image = settings.Image.String()
	}
	for kind, variable := range map[corev1.ResourceName]string{corev1.ResourceCPU: "loadbalancer_apiserver_cpu_requests", corev1.ResourceMemory: "loadbalancer_apiserver_memory_requests"} {
		if t.Cluster.Applies(variable) {
			configfile.SetResources(&container.Resources.Requests, corev1.ResourceList{kind: settings.Requests[kind]})
		}
	}
	if t.Cluster.Applies(healthPortVariable) && settings.HealthPort != 0 {
		configfile.SetProbePorts(container, settings.HealthPort)
	}
}

var (
	// HAProxy's config has sections that end where the next one begins, at the start of a line.
	healthSection = regexp.MustCompile(`(?m)^frontend healthz?\n([ \t].*\n|\n)*`)
	boundPort     = regexp.MustCompile(`(?m)^([ \t]*bind[ \t]+\S*:)\d+`)
	clientTimeout = regexp.MustCompile(`(?m)^([ \t]*timeout client[ \t]+)(\S+)`)
	listenedPort  = regexp.MustCompile(`\d+;$`)
)

func amendProxyConfig(t converge.Target, text string) string {
	settings := t.Cluster.API.Proxy
	if match := clientTimeout.FindStringSubmatch(text); match != nil && t.Cluster.Applies("loadbalancer_apiserver_keepalive_timeout") {
		milliseconds := strconv.FormatInt(settings.IdleTimeout.Milliseconds(), 10)
		if match[2] != milliseconds && !configfile.Same(match[2], settings.IdleTimeout.String()) {
			text = strings.Replace(text, match[0], match[1]+milliseconds, 1)
		}
	}
	if !t.Cluster.Applies(healthPortVariable) || settings.HealthPort == 0 {
		return text
	}
	port := strconv.Itoa(settings.HealthPort)
	if settings.Kind == spec.Nginx {
		return nginxWithHealthPort(text, port)
	}
	if !healthSection.MatchString(text) {
		return text + "\nfrontend healthz\n  bind 0.0.0.0:" + port + "\n  mode http\n  monitor-uri /healthz\n"
	}
	return healthSection.ReplaceAllStringFunc(text, func(section string) string { return boundPort.ReplaceAllString(section, "${1}"+port) })
}

func nginxWithHealthPort(text, port string) string {
	root, err := configfile.ParseBlocks(text)
	if err != nil {
		return text
	}
	if root.Find("http") == nil {
		root.Body = append(root.Body, configfile.Entries("http {", "}")...)
	}
	server, has := lists.Find(root.Find("http").Body, func(each *configfile.Entry) bool {
		return each.Starts("server") && strings.Contains(each.Meaning(), "/healthz")
	})
	if !has {
		root.Find("http").Prepend(configfile.Entries("server {", "listen "+port+";", "location = /healthz { access_log off; return 200; }", "}")[0], "")
		return root.String()
	}
	for _, entry := range server.Body {
		if entry.Starts("listen") && len(entry.Words) == 2 {
			entry.SetWords("listen", listenedPort.ReplaceAllString(entry.Words[1], port+";"))
		}
	}
	return root.String()
}
