package facts

import "net/netip"

// Symptoms are what the doctor sees of a host beyond its probe.
type Symptoms struct {
	Disks       []Disk
	CNIPrograms map[string]bool
	// Running holds containerd if it answers, and its containers in kube-system.
	Running map[string]bool
	// KubeProxyConnected says that kube-proxy has a connection open. It makes none but to the API.
	KubeProxyConnected bool
	// Drops are the site's firewall rules that have dropped or rejected a packet.
	Drops []string
	// Logs are the last lines of each unit and static pod.
	Logs  map[string][]string
	Reach Reach
}

// Disk is the file system that holds a folder.
type Disk struct {
	Dir                string
	Bytes, FreeBytes   int64
	Inodes, FreeInodes int64
}

// Reach holds the results of test connections from a host. An error is also nil if that connection was not tried.
type Reach struct {
	// Servers is set when no API server answers at its own address.
	Servers error
	// Services is the error of a connection to the API's Service, and DNS the error of a query to the pods' name server.
	Services, DNS error
	Pods          []PodPath
}

// PodPath is the way from a host to a pod.
type PodPath struct {
	Node         string
	Small, Large error
}

// Pod is one of the cluster's own pods, or any that cannot start.
type Pod struct {
	Namespace, Name, Node string
	// App is its k8s-app label.
	App     string
	Address netip.Addr
	Ready   bool
	// Unpulled is an image that the kubelet cannot get, and PullError why.
	Unpulled, PullError string
	// Failing is set for a pod of the cluster's own that exits or does not start, and Trouble says how.
	Failing bool
	Trouble string
}

// ClusterSymptoms are what the doctor sees of the cluster beyond the survey.
type ClusterSymptoms struct {
	Pods   []Pod
	Trials PodTrials
	Essentials
	// Policed is set when kube-system has a NetworkPolicy, which may keep hosts away from CoreDNS on purpose.
	Policed bool
	// ClusterInfo is the error of a connection to the server that the cluster-info ConfigMap names.
	ClusterInfo error
	// Silent are the members of etcd, by id, that are on no examined host and do not answer their peers.
	Silent map[uint64]bool
}

// Essentials is the state of the two workloads without which no application works. Its zero value is that both are well.
type Essentials struct {
	// NoDNS and NoKubeProxy are set if none of their pods is ready.
	NoDNS, NoKubeProxy bool
	// DNSScaledDown names the DNS Deployment if it asks for no pod.
	DNSScaledDown string
}

// PodTrials is what came of starting a pod on each working node.
type PodTrials struct {
	// Failures say, by node, why it did not start.
	Failures map[string]string
	// Refusal is why the trial pod could not be created at all. WebhookDown is set if no other pod could be created either.
	Refusal     error
	WebhookDown bool
}

// APIUse is a use of an API that a later Kubernetes no longer serves.
type APIUse struct {
	// API is a group and version with a resource or a kind, and Removed the first minor without it.
	API     string
	Removed uint
	// Server is the control plane that has been called, or Release the namespace and name of the Helm release that holds such an object.
	Server, Release string
}
