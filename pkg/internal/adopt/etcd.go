package adopt

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/component/etcd"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/pki"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// memberFiles keeps the files of a member that kubespray installed, and sets in them what the inventory sets explicitly.
func memberFiles(t converge.Target, unit, own converge.File) []converge.File {
	if !t.Seen.HasTheirEtcd() {
		return etcd.Own(t, unit, own)
	}
	environment, _, _ := strings.Cut(t.Seen.Text(spec.EtcdEnv), spec.EtcdOverrides)
	has, wanted := t.Seen.EtcdFlags(), maps.Clone(t.EtcdFlags)
	keepMetricsURLs(wanted, has)
	add := func(lines ...string) {
		environment = strings.TrimSuffix(environment, "\n") + "\n" + strings.Join(lines, "")
	}
	drop := func(flag string) {
		environment = regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(etcd.Variable(flag))+`=.*\n?`).ReplaceAllString(environment, "")
	}
	for _, flag := range slices.Sorted(maps.Keys(wanted)) {
		if !configfile.Same(has[flag], wanted[flag]) {
			drop(flag)
			add(etcd.Setting(flag, wanted[flag]))
		}
	}
	for _, flag := range t.Cluster.Removed[spec.Etcd] {
		drop(strings.TrimLeft(flag, "-"))
	}
	if t.Cluster.Etcd.Version.AtLeast(3, 6) && !t.Seen.EtcdVersion().AtLeast(3, 6) {
		drop("enable-v2")
	} else if exit := etcd.V2Exit(t); exit != "" {
		add(exit)
	}
	files := fileLike(t, &t, spec.EtcdEnv, environment)
	if !t.Seen.Units["etcd.service"].Installed {
		files = append(files, unit)
	}
	return files
}

// NeedsV2Exit reports whether these members have to turn their v2 API off before they move between two versions.
// Kubespray's members have served v2 requests, on which 3.6 would stop.
func NeedsV2Exit(site *facts.Site, members []string, from, to spec.Version) bool {
	hosts := lists.Map(members, func(name string) *facts.Host { return site.Hosts[name] })
	begun := from.AtLeast(3, 6) || slices.ContainsFunc(hosts, func(seen *facts.Host) bool { return seen.EtcdVersion().AtLeast(3, 6) })
	return site.Adopted() && site.HostEtcd && to.AtLeast(3, 6) && !begun && len(lists.Reject(hosts, etcd.LeftV2)) > 0
}

// clientDirs are where Calico and Cilium have their certificates when etcd is their datastore.
var clientDirs = []string{"/etc/calico/certs", "/etc/cilium/certs"}

// planNetworkClient is the step that gives a node the certificate for etcd which its reference node's pod network has.
func planNetworkClient(s converge.Scope, t converge.Target) step.Plan {
	dirs := lists.Reject(clientDirs, func(dir string) bool {
		return t.Reference == nil || !t.Reference.Seen.Present[dir+"/cert.crt"] || t.Seen.Present[dir+"/cert.crt"] && t.Seen.Present[dir+"/key.pem"] && !t.Seen.Pending["cni-certificates"]
	})
	if len(dirs) == 0 {
		return nil
	}
	holder, held := etcd.CAHolder(s)
	ca, key := spec.EtcdCACert, spec.EtcdCAKey
	if !s.Cluster.Etcd.OnHost {
		holder, held, ca, key = s.Leader(), true, spec.PKIDir+"/etcd/ca.crt", spec.PKIDir+"/etcd/ca.key"
	}
	planned := step.Step{
		Name: "cni-certificates", Host: t.Name, Title: "issue the pod network's certificate for etcd", Provides: t.Conditions(step.NetworkFilesPlaced),
		Resumes: t.Seen.Pending["cni-certificates"],
		Try:     func(context.Context, *step.Job) error { return etcd.CAMissing(held) },
		Run: func(ctx context.Context, job *step.Job) error {
			authority, err := pki.Read(ctx, job.Hosts[holder.Name], ca, key)
			if err != nil {
				return err
			}
			pair, err := authority.Issue(pki.Request{CommonName: "etcd-node-" + t.Name, Client: true, Now: t.Now(), Life: etcd.CertificateLife})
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

// keepMetricsURLs leaves a member's list alone if it has all that the inventory names. kubejet adds an address of its own to that, which it can do without.
func keepMetricsURLs(wanted, has map[string]string) {
	const flag = "listen-metrics-urls"
	if len(lists.Except(strings.Split(wanted[flag], ","), append(strings.Split(has[flag], ","), "http://127.0.0.1:2381", ""))) == 0 {
		delete(wanted, flag)
	}
}
