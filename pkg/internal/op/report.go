package op

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/engine"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// Evidence gathers the texts of a report for the third line, by file name. A host that fails gives its error instead.
func Evidence(ctx context.Context, c engine.Command, diagnosis *Diagnosis) map[string]string {
	c.Announce("Gathering logs")
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	hosts := diagnosis.TargetHosts()
	reports := lists.InParallel(c.Forks, hosts, func(t converge.Target) string {
		out, err := diagnosis.runners[t.Name].Run(ctx, remote.Command{Name: "report", Script: render.Script("report"), Args: []string{t.BinDir}, Secret: true})
		if err != nil {
			out += "\n" + err.Error() + "\n"
		}
		return doctor.Scrub(out)
	})
	texts := map[string]string{"cluster.txt": doctor.Scrub(overview(diagnosis))}
	for i, t := range hosts {
		texts["hosts/"+t.Name+".txt"] = reports[i]
	}
	return texts
}

// overview takes chosen fields only, since a whole object may hold a secret anywhere.
func overview(diagnosis *Diagnosis) string {
	var out strings.Builder
	site := diagnosis.Site
	fmt.Fprintf(&out, "%s, Kubernetes %s\n%s\n", site.Identity(), site.Version.Tag(), render.YAML(site.Record))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ETCD MEMBER\tID\tPEER\tLEARNER")
	for _, member := range site.Etcd {
		fmt.Fprintf(table, "%s\t%x\t%s\t%t\n", member.Name, member.ID, member.PeerURL, member.Learner)
	}
	fmt.Fprintln(table, "\nHOST\tCERTIFICATE\tEXPIRES")
	for _, t := range diagnosis.TargetHosts() {
		for _, certificate := range t.Seen.Certificates {
			fmt.Fprintf(table, "%s\t%s\t%s\n", t.Name, certificate.Path, certificate.Expires.UTC().Format(time.DateOnly))
		}
	}
	if site.API != nil {
		fmt.Fprintln(table, "\nNODE\tADDRESS\tPODS\tVERSION\tREADY\tTAINTS")
		for _, name := range slices.Sorted(maps.Keys(site.API.Nodes)) {
			node, taints := site.Node(name), []string{}
			for _, taint := range node.Taints {
				taints = append(taints, taint.Key)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%t\t%s\n", name, node.Address, node.PodCIDR, node.Version, node.Ready, strings.Join(taints, ","))
		}
	}
	fmt.Fprintln(table, "\nPOD\tNODE\tREADY")
	for _, pod := range diagnosis.Pods {
		fmt.Fprintf(table, "%s/%s\t%s\t%t\n", pod.Namespace, pod.Name, pod.Node, pod.Ready)
	}
	table.Flush()
	return out.String()
}
