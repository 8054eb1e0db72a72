package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/kubejet/kubejet/pkg/internal/doctor"
	"github.com/kubejet/kubejet/pkg/internal/op"
)

// This file writes the results of status and doctor in the format of node_exporter's textfile collector. docs/monitoring.md lists the metrics.

// givesMetrics is the annotation of a command that takes -o prometheus.
const givesMetrics = "metrics"

var withMetrics = map[string]string{givesMetrics: "yes"}

// gauges are the metrics of one run.
type gauges struct {
	registry *prometheus.Registry
	byName   map[string]*prometheus.GaugeVec
	// cluster is a label of each, so that the files of several clusters can lie in one folder.
	cluster string
}

// add adds a value to the gauge with these labels, which are names and values in turn.
func (g gauges) add(name, help string, value float64, labels ...string) {
	names, values := []string{"cluster"}, []string{g.cluster}
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, strings.ToValidUTF8(pair[1], "?"))
	}
	if g.byName[name] == nil {
		g.byName[name] = prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: "kubejet", Name: name, Help: help}, names)
		g.registry.MustRegister(g.byName[name])
	}
	g.byName[name].WithLabelValues(values...).Add(value)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// timestamp is 0 for a time that is not known.
func timestamp(at time.Time) float64 { return float64(max(at.Unix(), 0)) }

// writeMetrics writes those of a run that failed too, so that an alert can tell that from a timer that has stopped.
func (a *app) writeMetrics(succeeded bool) error {
	g := gauges{prometheus.NewRegistry(), map[string]*prometheus.GaugeVec{}, a.report.identity}
	if a.report.statusReport != nil {
		g.cluster = a.report.Cluster.Identity
		g.addStatus(a.report.Cluster)
	}
	if a.report.doctorReport != nil {
		g.addFindings(a.report.Findings)
	}
	// A run that fails may not know the cluster, and its inventory then tells it from others.
	run := []string{"command", a.report.Command, "inventory", strings.Join(a.sources, ",")}
	g.add("run_success", "Whether the command could read the cluster.", oneIf(succeeded), run...)
	g.add("run_timestamp_seconds", "When the command ran.", timestamp(a.began), run...)
	families, err := g.registry.Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(a.streams.Out, family)
		}
	}
	return err
}

func (g gauges) addStatus(status *op.Status) {
	g.add("cluster_info", "The cluster's version and pod network.", 1, "version", status.Version, "network", status.Network)
	g.add("cluster_healthy", "Whether the API answers and every node that is in service is well.", oneIf(status.Healthy))
	g.add("api_up", "Whether the API answers.", oneIf(status.APIAnswers))
	g.add("last_backup_timestamp_seconds", "When the newest backup was taken, or 0 if none is known.", timestamp(status.LastBackup))
	const driftHelp = "The steps that apply would run on a node or, with no node, for the cluster's own objects."
	if status.Drift != nil {
		g.add("drift_steps", driftHelp, float64(len(status.Drift)), "node", "")
	}
	for _, node := range status.Nodes {
		g.add("node_ready", "Whether the node is Ready.", oneIf(node.State == "Ready"), "node", node.Name, "role", node.Role)
		g.add("node_maintenance", "Whether the node is drained for maintenance.", oneIf(node.Maintenance != nil), "node", node.Name)
		if node.Drift != nil {
			g.add("drift_steps", driftHelp, float64(len(node.Drift)), "node", node.Name)
		}
		if node.Etcd != "" {
			g.add("etcd_member_healthy", "Whether the host's member of etcd is healthy.", oneIf(node.Etcd == "healthy"), "node", node.Name)
		}
		if !node.CertificatesExpire.IsZero() {
			g.add("certificate_expiry_timestamp_seconds", "When the first of the host's certificates ends.", timestamp(node.CertificatesExpire), "node", node.Name)
		}
	}
	if !status.CAExpires.IsZero() {
		g.add("ca_expiry_timestamp_seconds", "When the first of the cluster's CAs ends.", timestamp(status.CAExpires))
	}
}

func (g gauges) addFindings(findings []doctor.Finding) {
	faults := doctor.Faults(findings)
	const help = "The doctor's findings, without their symptoms."
	g.add("findings", help, float64(faults), "level", string(doctor.Fault))
	g.add("findings", help, float64(len(findings)-faults), "level", string(doctor.Warning))
	for _, finding := range findings {
		// The label is not called severity, which alerts have for their own.
		g.add("finding", "How often the doctor has found this.", 1, "id", finding.ID, "node", finding.Host, "level", string(finding.Severity))
	}
}
