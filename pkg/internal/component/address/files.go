// Package address puts hosts' new addresses in the place of their old ones: in files, in certificates and in the cluster's own objects.
//
// It edits text and signs certificates anew, and so works on every layout and with the API down. What else follows from an address is left to `apply`.
package address

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// dialling are the files that say where a host finds others, and serving those that say where its control plane listens and dials.
var (
	dialling = strings.Fields(`/etc/kubernetes/*.conf /root/.kube/config /etc/hosts /etc/etcd.env /etc/kubernetes/kubeadm-config.yaml
		/etc/kubernetes/kubelet.env /etc/kubernetes/kubelet-config.yaml /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet /etc/sysconfig/kubelet
		/etc/cni/net.d/*calico* /etc/calico/calicoctl.cfg /var/lib/kubejet/founders /var/lib/kubejet/etcd-founders`)
	serving = strings.Fields(`/etc/kubernetes/manifests/* /etc/kubernetes/patches/* /var/lib/kubejet/rendered/* /var/lib/kubejet/inputs/*`)
)

// namesImage matches a line with an image. A registry may run on a host that moves, and an image under another name would have to be pulled.
var namesImage = regexp.MustCompile(`image(Repository)?: `)

// Readdress is the text with the new addresses.
func Readdress(text string, moves facts.Moves) string {
	var pairs []netip.Addr
	for _, move := range moves {
		pairs = append(pairs, move.From, move.To)
	}
	var edited strings.Builder
	for line := range strings.Lines(text) {
		if !namesImage.MatchString(line) {
			line = configfile.Readdress(line, pairs...)
		}
		edited.WriteString(line)
	}
	return edited.String()
}

// Edit is what the moves mean for one host.
type Edit struct {
	converge.Target
	Moves facts.Moves
}

func (e Edit) moves() bool {
	_, own := e.Moves.Of(e.Name)
	return own
}

func (e Edit) isStale(text string) bool { return Readdress(text, e.Moves) != text }

// wholly is false for a control plane that stays where it is and works. Its pods are left to `apply`, which restarts one at a time.
func (e Edit) wholly() bool { return e.moves() || !e.Seen.Health.API }

func (e Edit) patterns() []string {
	patterns := slices.Concat(dialling, e.proxyConfigs())
	if e.wholly() {
		patterns = append(patterns, serving...)
	}
	// kubejet's copies have to follow, or the new addresses would look like edits by hand.
	return append(patterns, lists.Map(patterns, converge.WrittenCopy)...)
}

func (e Edit) proxyConfigs() []string {
	if proxy := e.Cluster.API.Proxy; proxy != nil && !e.ControlPlane && !e.Dedicated() {
		return []string{e.ProxyDir + "/" + proxy.ConfigName()}
	}
	return nil
}

// stale are those of the files that were seen which name an old address.
func (e Edit) stale() []string {
	return lists.Filter(slices.Sorted(maps.Keys(e.Seen.Files)), func(file string) bool {
		return !strings.HasPrefix(file, spec.StateDir) && e.isStale(e.Seen.Text(file)) && slices.ContainsFunc(e.patterns(), func(pattern string) bool {
			matches, _ := path.Match(pattern, file) // a folder with odd characters only goes unlisted
			return matches
		})
	})
}

// Due reports whether the host's files have yet to be edited. A host that was edited before has its restarts on record.
func (e Edit) Due() bool {
	return e.Seen.Text(spec.MoveMark) != e.Moves.Mark() && (e.moves() || len(e.stale()) > 0)
}

// Reason says why one of the restarts that package spec names is needed, and is "" if it is not.
func (e Edit) Reason(restart string) string {
	needed := map[string]bool{
		spec.KubeletRestart:      !e.Dedicated() && (e.moves() || e.isStale(e.Seen.Text(spec.KubeletConf))),
		spec.ControlPlaneRestart: e.ControlPlane && e.wholly(),
		spec.EtcdRestart:         e.Cluster.Etcd.OnHost && e.Etcd && e.moves(),
		spec.ProxyReload:         slices.ContainsFunc(e.proxyConfigs(), func(file string) bool { return e.isStale(e.Seen.Text(file)) }),
	}
	if e.Due() && needed[restart] {
		return "it has to read the new addresses"
	}
	return ""
}

// Plan is the step that edits the host's files. Its certificates name both addresses until the move is over, since etcd's members dial the old ones at first.
func (e Edit) Plan(s converge.Scope) step.Plan {
	if !e.Due() {
		return nil
	}
	planned := step.Step{Name: "readdress", Host: e.Name, Title: "put the new addresses into its files", Provides: e.Conditions(step.Renewed)}
	move, moved := e.Moves.Of(e.Name)
	if moved {
		planned.Changes = []step.Change{{Action: step.Update, What: fmt.Sprintf("its address, from %s to %s", move.From, move.To)}}
	}
	for _, file := range e.stale() {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Update, What: file})
	}
	rewrite := converge.Rewrite{Patterns: e.patterns(), Mark: converge.File{Path: spec.MoveMark, Content: []byte(e.Moves.Mark())}}
	rewrite.Pending = lists.Filter([]string{spec.KubeletRestart, spec.ControlPlaneRestart, spec.EtcdRestart, spec.ProxyReload}, func(restart string) bool { return e.Reason(restart) != "" })
	rewrite.Edit = func(files pki.Files) error {
		for name, content := range files {
			files[name] = []byte(Readdress(string(content), e.Moves))
		}
		return nil
	}
	planned.Run = func(ctx context.Context, job *step.Job) error {
		if moved {
			if err := rename(ctx, job, s, e.Target, move.From, move.From, move.To); err != nil {
				return err
			}
		}
		return rewrite.Apply(ctx, job)
	}
	return step.Plan{planned}
}

// rename gives the host's certificates other addresses in the place of one. The servers read them again by themselves.
func rename(ctx context.Context, job *step.Job, s converge.Scope, t converge.Target, old netip.Addr, others ...netip.Addr) error {
	authorities := sync.OnceValues(func() (all []*pki.Authority, err error) {
		for _, held := range s.Authorities() {
			if held.Holder == "" {
				continue
			}
			ca, err := held.Read(ctx, job.Hosts)
			if err != nil {
				return nil, err
			}
			all = append(all, ca)
		}
		return all, nil
	})
	return converge.Rewrite{Patterns: t.CredentialFiles(), Edit: func(files pki.Files) error { return files.Rename(old, others, authorities) }}.Apply(ctx, job)
}
