package adopt

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// resolverFiles are those into which kubespray's host_resolvconf puts the cluster's name server, by the service that reads each.
var resolverFiles = [][2]string{
	{"/etc/resolv.conf", ""}, {"/etc/dhcp/dhclient.conf", ""}, {"/etc/dhcp/dhclient-exit-hooks.d/zdnsupdate", ""}, {"/etc/dhcp/dhclient.d/zdnsupdate.sh", ""},
	{"/etc/systemd/resolved.conf", "systemd-resolved.service"}, {"/etc/systemd/resolved.conf.d/kubespray.conf", "systemd-resolved.service"},
	{"/etc/NetworkManager/conf.d/dns.conf", "NetworkManager.service"},
}

// nameServers has a host that kubejet adds to an adopted cluster look names up as its reference node does. It comes last, when the cluster's DNS answers there.
func nameServers(t converge.Target) converge.Part {
	part := converge.Part{Name: "resolver", Title: "give the host the same name servers as the other nodes", Unchecked: true, Requires: t.Conditions(step.Verified)}
	added := t.Fresh() && t.Seen.Stage != facts.Founding || t.Added()
	if t.Reference == nil || !added || t.Seen.Owned[part.Name] != nil && !t.Seen.Pending[part.Name] || len(t.Cluster.PodResolvers()) == 0 {
		return part
	}
	named := regexp.MustCompile(`\b` + regexp.QuoteMeta(t.Cluster.PodResolvers()[0]) + `\b`)
	var units []string
	for _, file := range resolverFiles {
		path, unit, text := file[0], file[1], t.Reference.Seen.Text(file[0])
		// Where a service makes resolv.conf, it lacks Ansible's mark.
		written := path != "/etc/resolv.conf" || strings.Contains(text, "# Ansible entries") && !t.Seen.Units["systemd-resolved.service"].Active
		if named.MatchString(text) && written && (unit == "" || t.Seen.Units[unit].Active) {
			part.Files, units = append(part.Files, fileLike(t, t.Reference, path, text)...), append(units, unit)
		}
	}
	part.Activate = func(ctx context.Context, job *step.Job) error {
		return job.Do(ctx, `for unit; do [ -z "$unit" ] || systemctl reload-or-restart "$unit"; done`, slices.Compact(units)...)
	}
	return part
}
