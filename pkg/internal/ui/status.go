package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/op"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// This file is the screen of `status`.

const (
	// listedNodes is the size up to which every node has a row. A larger cluster has rows for at most notableNodes, and the others are counted.
	listedNodes, notableNodes = 20, 6
	// statusLines is the most lines of one field.
	statusLines = 6
)

// Status renders the nodes, and below them the verdict, which so stays on the screen. With all, no node is left out.
func Status(status *op.Status, width int, all bool) string {
	fields := []field{{label: "Cluster", lines: []string{"No cluster is installed yet."}}}
	if status.Installed {
		fields = []field{
			{label: "Cluster", lines: clusterLines(status)},
			{label: "Health", lines: healthLines(status)},
			{label: "Going on", lines: append(slices.Clone(status.Ongoing), maintenanceLines(status)...)},
			{label: "To apply", lines: mendingLines(status)},
			{label: "Last backup", lines: []string{backupLine(status.LastBackup)}},
		}
	}
	text := nodeTable(status.Nodes, cmp.Or(width, screenColumns), all) + "\n"
	for _, each := range append(fields, field{label: "Next", lines: []string{cmp.Or(status.Next, "Nothing needs doing.")}}) {
		if each.shown = len(each.lines); !all && each.shown > statusLines {
			each.shown = statusLines - 1
		}
		text += each.text(width)
	}
	return text
}

func clusterLines(status *op.Status) []string {
	software := fmt.Sprintf("Kubernetes %s, network %s", status.Version, cmp.Or(status.Network, "unknown"))
	if status.BuiltBy != "" {
		software += ", built by " + status.BuiltBy
	}
	return []string{status.SiteName + " (" + status.Identity + ")", software}
}

// byText gives each text once, after the hosts that have it.
func byText(groups []group) []string {
	return lists.Map(groups, func(each group) string { return cmp.Or(lists.Brief(each.hosts, "nodes"), "cluster") + ": " + each.text })
}

func healthLines(status *op.Status) []string {
	if status.Healthy {
		return []string{"well"}
	}
	unwell := lists.Filter(status.Nodes, func(node op.NodeStatus) bool { return len(node.Troubles) > 0 })
	return append([]string{strings.TrimSuffix("NOT WELL: "+strings.Join(status.Troubles, "; "), ": ")},
		byText(gather(unwell, func(node op.NodeStatus) (string, string) { return node.Name, strings.Join(node.Troubles, "; ") }))...)
}

func maintenanceLines(status *op.Status) (lines []string) {
	for _, node := range status.Nodes {
		if away := node.Maintenance; away != nil {
			lines = append(lines, fmt.Sprintf("%s is in maintenance since %s, by %s: %s", node.Name, away.Since.Format("2006-01-02 15:04 UTC"), away.By, away.Reason))
		}
	}
	return lines
}

// mendingLines has none while work that has begun keeps apply out, since that work is what differs.
func mendingLines(status *op.Status) []string {
	if len(status.Ongoing) > 0 && status.ApplyRefused {
		return nil
	}
	titles := gather(status.Mending, func(each step.Step) (string, string) { return each.Title, each.Host })
	joining := lists.Filter(status.Nodes, func(node op.NodeStatus) bool { return node.State == "NotJoined" && len(node.Troubles) == 0 })
	return byText(append(
		gather(joining, func(node op.NodeStatus) (string, string) {
			return node.Name, "join the cluster, since the inventory lists it"
		}),
		gather(titles, func(host group) (string, string) { return host.text, Some(host.hosts, 3) })...))
}

func backupLine(taken time.Time) string {
	if taken.IsZero() {
		return "none is known"
	}
	return Ago(taken)
}

// Ago says how long ago something was.
func Ago(at time.Time) string {
	if time.Since(at) < time.Minute {
		return "a moment ago"
	}
	return humanize.Time(at)
}

func nodeState(node op.NodeStatus) string {
	switch {
	case node.Maintenance != nil:
		return "in maintenance"
	case node.Cordoned:
		return node.State + ",cordoned"
	}
	return node.State
}

func nodeTable(nodes []op.NodeStatus, width int, all bool) string {
	listed := nodes
	if !all && len(nodes) > listedNodes {
		// Those with troubles come first, then the others that are not simply Ready.
		hasTroubles := func(node op.NodeStatus) bool { return len(node.Troubles) > 0 }
		unusual := lists.Filter(lists.Reject(nodes, hasTroubles), func(node op.NodeStatus) bool { return nodeState(node) != "Ready" })
		listed = append(lists.Filter(nodes, hasTroubles), unusual...)
		listed = listed[:min(len(listed), notableNodes)]
	}
	table := NewTable("NODE", "ROLE", "ADDRESS", "STATE", "VERSION", "ETCD", "CERTS")
	for _, node := range listed {
		certificates := "-"
		if !node.CertificatesExpire.IsZero() {
			certificates = fmt.Sprintf("%.0fd", time.Until(node.CertificatesExpire).Hours()/24)
		}
		table.Add(node.Name, node.Role, cmp.Or(node.Address, "-"), nodeState(node), cmp.Or(node.Version, "-"), cmp.Or(node.Etcd, "-"), certificates)
	}
	text := ""
	if len(listed) > 0 {
		text = table.Within(width, "CERTS", "ROLE", "ETCD", "ADDRESS")
	}
	if len(listed) == len(nodes) {
		return text
	}
	counts := lists.Map(gather(nodes, func(node op.NodeStatus) (string, string) {
		return node.Name, strings.TrimSpace(nodeState(node) + " " + node.Version)
	}),
		func(each group) string { return fmt.Sprintf("%d %s", len(each.hosts), each.text) })
	return text + Hanging(fmt.Sprintf("%d nodes: %s. -v lists them all.", len(nodes), strings.Join(counts, ", ")), 0, width) + "\n"
}
