package facts

import (
	"net/url"

	"sigs.k8s.io/yaml"
)

// ServerIn is the host and port that a kubeconfig's current context dials, or "". With no such context, it is the first cluster's.
func ServerIn(kubeconfig string) string {
	// The library's own loader would also decode the keys, which the hosts do not send.
	var config struct {
		Current  string `json:"current-context"`
		Contexts []struct {
			Name    string
			Context struct{ Cluster string }
		}
		Clusters []struct {
			Name    string
			Cluster struct{ Server string }
		}
	}
	if yaml.Unmarshal([]byte(kubeconfig), &config) != nil || len(config.Clusters) == 0 {
		return ""
	}
	server := config.Clusters[0].Cluster.Server
	for _, context := range config.Contexts {
		for _, cluster := range config.Clusters {
			if context.Name == config.Current && cluster.Name == context.Context.Cluster {
				server = cluster.Cluster.Server
			}
		}
	}
	if parsed, err := url.Parse(server); err == nil {
		return parsed.Host
	}
	return ""
}
