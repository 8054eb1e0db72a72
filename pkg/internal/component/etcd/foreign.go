package etcd

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// kubesprayed reports whether the host's member has the settings that kubespray wrote.
func kubesprayed(t converge.Target) bool {
	return t.Site.Foreign() && t.Seen.Text(spec.EtcdEnv) != "" && t.Seen.Owned["etcd-install"] == nil
}

// memberFiles are those of a member that has run. Kubespray's stay, with the settings that the inventory spells out.
func memberFiles(t converge.Target) []converge.File {
	if !kubesprayed(t) {
		own := files(t)
		if leavingV2(t) {
			own[1].Content = append(own[1].Content, v2Exit...)
		}
		return own
	}
	environment, _, _ := strings.Cut(t.Seen.Text(spec.EtcdEnv), spec.EtcdOverrides)
	has, wanted := t.Seen.EtcdFlags(), maps.Clone(t.EtcdFlags)
	delete(wanted, "listen-metrics-urls")
	add := func(lines ...string) {
		environment = strings.TrimSuffix(environment, "\n") + "\n" + strings.Join(lines, "")
	}
	drop := func(flag string) {
		environment = regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(variable(flag))+`=.*\n?`).ReplaceAllString(environment, "")
	}
	for _, flag := range slices.Sorted(maps.Keys(wanted)) {
		if !configfile.Same(has[flag], wanted[flag]) {
			drop(flag)
			add(setting(flag, wanted[flag]))
		}
	}
	if t.Cluster.Etcd.Version.AtLeast(3, 6) && !t.Seen.EtcdVersion().AtLeast(3, 6) {
		drop("enable-v2")
	} else if leavingV2(t) {
		add(v2Exit)
	}
	own := t.Like(&t, spec.EtcdEnv, environment)
	if !t.Seen.Units["etcd.service"].Installed {
		own = append(own, files(t)[0])
	}
	return own
}

// v2Exit gets a member past its v2 requests. 3.6 replays the log from the last snapshot on, and stops at one, such as each health check
// of kubespray's members has made. A member that joined later has them in its log too.
var v2Exit = spec.EtcdOverrides + setting("enable-v2", "false") + setting("snapshot-count", "1")

func leavingV2(t converge.Target) bool {
	return t.Cluster.Etcd.LeavingV2 && !t.Cluster.Etcd.Version.AtLeast(3, 6)
}

// LeftV2 reports whether a member runs with v2Exit.
func LeftV2(seen *facts.Host) bool {
	return strings.Contains(seen.Text(spec.EtcdEnv), spec.EtcdOverrides) && !seen.Owed[spec.Etcd]
}

func awaitSnapshot(ctx context.Context, job *step.Job, t converge.Target) error {
	return job.Wait(ctx, "etcd to write a snapshot", 2*time.Minute, func(ctx context.Context) error {
		return job.Do(ctx, `find "$1/member/snap" -name '*.snap' -newer "$2" | grep -q .`, t.EtcdDir, spec.EtcdEnv)
	})
}

// clientDirs are where Calico and Cilium have their certificates when etcd is their datastore.
var clientDirs = []string{"/etc/calico/certs", "/etc/cilium/certs"}

// PlanNetworkClient is the step that gives a node the certificate for etcd which its peer's pod network has.
func PlanNetworkClient(s converge.Scope, t converge.Target) step.Plan {
	dirs := slices.DeleteFunc(slices.Clone(clientDirs), func(dir string) bool {
		return t.Peer == nil || !t.Peer.Seen.Present[dir+"/cert.crt"] || t.Seen.Present[dir+"/cert.crt"] && t.Seen.Present[dir+"/key.pem"] && !t.Seen.Owed["cni-certificates"]
	})
	if len(dirs) == 0 {
		return nil
	}
	holder, held := caHolder(s)
	ca, key := spec.EtcdCACert, spec.EtcdCAKey
	if !s.Cluster.Etcd.OnHost {
		holder, held, ca, key = s.Leader(), true, spec.PKIDir+"/etcd/ca.crt", spec.PKIDir+"/etcd/ca.key"
	}
	planned := step.Step{
		Name: "cni-certificates", Host: t.Name, Title: "issue the pod network's certificate for etcd", Gives: t.Marks(step.HandPlaced),
		Try: func(context.Context, *step.Job) error { return caMissing(held) },
		Run: func(ctx context.Context, job *step.Job) error {
			authority, err := pki.Read(ctx, job.Hosts[holder.Name], ca, key)
			if err != nil {
				return err
			}
			pair, err := authority.Issue(pki.Request{CommonName: "etcd-node-" + t.Name, Client: true, Now: t.Now(), Life: life})
			if err != nil {
				return err
			}
			part := converge.Part{Name: job.Step.Name, Unchecked: true}
			for _, dir := range dirs {
				part.Files = append(part.Files, converge.File{Path: dir + "/ca_cert.crt", Content: authority.Certificate},
					converge.File{Path: dir + "/key.pem", Content: pair.Key, Secret: true}, converge.File{Path: dir + "/cert.crt", Content: pair.Certificate})
			}
			return part.Apply(ctx, job, t)
		},
	}
	for _, dir := range dirs {
		planned.Changes = append(planned.Changes, step.Change{Action: step.Create, What: dir})
	}
	return step.Plan{planned}
}
