package adopt

import (
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/apiproxy"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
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
	files = fileLike(t, reference, manifest.Path, pod)
	for _, source := range []*converge.Target{&t, t.Reference} {
		if source == nil {
			break
		}
		if text := source.Seen.Text(source.ProxyDir + "/" + t.Cluster.API.Proxy.ConfigName()); spec.IsProxyConfig(text) {
			if text = facts.WithProxyServers(text, t.Cluster.API.Servers); text != t.Seen.Text(config.Path) {
				files = append(files, converge.File{Path: config.Path, Content: []byte(text)})
			}
			return files, []byte(pod)
		}
	}
	return append(files, config), []byte(pod)
}
