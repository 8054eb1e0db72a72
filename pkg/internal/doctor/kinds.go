package doctor

import (
	"slices"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// Kind is what all findings of one id have in common. docs/findings.md is written from these.
type Kind struct {
	ID       string
	Severity Severity
	// When is the manual's description of what is found. Meaning tells the user the effect on applications, and Next what to do.
	When, Meaning, Next string
	// OpenFirewall takes the place of Next when a rule of a firewall has been seen to drop the traffic.
	OpenFirewall string
	// Explains lists the IDs of the findings on the same host that can be symptoms of this one.
	Explains []string
	// MendedBy are the conditions that the fault breaks. To repair it, --fix runs the steps of apply that provide one of them.
	MendedBy []step.Condition
}

const fix = "Run `kubejet doctor --fix`."

// ofCluster are the conditions that belong to no host.
var ofCluster = []step.Condition{step.KubeProxySet, step.CoreDNSApplied, step.ClusterInfoSet}

var (
	ofPods         = []string{"node-not-ready", "pods-do-not-start", "system-pod-failing", "dns-down", "dns-unreachable", "pods-untried"}
	ofNetwork      = slices.Concat([]string{"pods-cut-off", "large-packets-lost"}, ofPods)
	ofNoAPI        = slices.Concat([]string{"kube-proxy-cut-off", "services-unreachable", "cni-config-missing"}, ofNetwork)
	ofControlPlane = []string{"api-server-down", "controller-down", "api-down", "cluster-info-dead", "pods-untried"}
	ofNoPods       = slices.Concat([]string{"etcd-member-down", "proxy-dead", "kube-proxy-down"}, ofControlPlane, ofNoAPI)
	ofNoDaemons    = slices.Concat([]string{"runtime-down", "kubelet-down"}, ofNoPods)

	workingProxy = []step.Condition{step.ProxyRunning, step.ImagesPulled}
)

// Kinds lists all kinds of finding in the order in which they are shown. A kind can explain only the kinds after it.
var Kinds = []Kind{{
	ID: "host-unreachable", Severity: Fault, When: "A host of the cluster cannot be read over SSH. It is a warning while its node is still Ready.",
	Meaning:  "If the host is off, its pods are down, and one more failure may stop an application or the cluster.",
	Next:     "Switch it on, or check its network and sshd. If it has a new address, put that into the inventory and run `kubejet apply`. If it is gone for good, run `kubejet node remove HOST --dead`.",
	Explains: slices.Concat([]string{"image-pull-failed"}, ofControlPlane, ofNetwork),
}, {
	ID: "host-not-a-member", Severity: Fault, When: "The cluster has a Node or a member of etcd of that name, and the host at its address holds nothing of it.",
	Meaning: "The cluster counts on a node or an etcd member that is not running.", Next: "Check its address in the inventory. If it was reinstalled, run `kubejet node replace HOST`.",
	Explains: slices.Concat(ofControlPlane, ofNetwork),
}, {
	ID: "address-changed", Severity: Fault, When: "A host has lost the address by which the cluster knows it, or the inventory gives it another.",
	Meaning: "The other hosts do not reach it, nor its pods or its member of etcd.", Next: "Put its new address into the inventory, and run `kubejet apply`, which moves it.",
	Explains: slices.Concat([]string{"etcd-no-quorum", "proxy-stale", "proxy-blocked", "api-unreachable", "routes-missing"}, ofNoDaemons[1:]),
}, {
	ID: "disk-full", Severity: Fault, When: "A disk is out of space or inodes, or the kubelet evicts pods for it. It is a warning from 85% in use.",
	Meaning:  "The kubelet evicts pods and deletes images, and nothing new can start there.",
	Next:     "On HOST, find what fills it with `du -xh --max-depth 2 FOLDER | sort -h | tail`. Leave the folders of etcd and the kubelet alone.",
	Explains: append([]string{"image-pull-failed"}, ofNoDaemons...),
}, {
	ID: "clock-skew", Severity: Fault, When: "A clock is over two minutes from most of the others. It is a warning from ten seconds.",
	Meaning: "Certificates and tokens are refused as not yet valid or expired, and times in logs mislead.",
	Next:    "On HOST, see `timedatectl`, and point it at the site's time server.", Explains: []string{"certificates-expired"},
}, {
	ID: "certificates-expired", Severity: Fault, When: "A certificate on the host has run out.",
	Meaning: "The parts of the cluster refuse each other. Running pods go on, and nothing can change.", Next: "Run `kubejet certs renew`.",
	Explains: append([]string{"kubelet-down", "etcd-no-quorum"}, ofNoPods...),
}, {
	ID: "swap-on", Severity: Fault, When: "Swap is on, and the kubelet is set to refuse it.",
	Meaning: "The kubelet will fail at its next restart, and the node's pods then move away.", Next: fix,
	Explains: []string{"kubelet-down"}, MendedBy: []step.Condition{step.SwapOff},
}, {
	ID: "forwarding-off", Severity: Fault, When: "The kernel does not forward packets, or hides bridged ones from the firewall.",
	Meaning: "Pods there reach neither other nodes nor Services, although the node is Ready.", Next: fix,
	Explains: ofNetwork, MendedBy: []step.Condition{step.Forwarding},
}, {
	ID: "runtime-down", Severity: Fault, When: "The container runtime does not run or answer.",
	Meaning: "No container there can start or be restarted.", Next: fix, Explains: ofNoDaemons[1:], MendedBy: []step.Condition{step.RuntimeInstalled},
}, {
	ID: "kubelet-down", Severity: Fault, When: "The kubelet does not run or answer.",
	Meaning: "Nothing looks after the node's pods, and after five minutes they are moved away.", Next: fix, Explains: ofNoPods, MendedBy: []step.Condition{step.KubeletSettled},
}, {
	ID: "etcd-replaced", Severity: Fault, When: "etcd's data is empty, older than it was, or another cluster's, as after a disk that was not mounted.",
	Meaning:  "The cluster has lost the record of what it should run. kubejet takes no backup now, so that the good backups are kept.",
	Next:     "Check that etcd's disk is mounted, and reboot if it was not. If the data is gone, run `kubejet etcd restore FILE` with your newest backup.",
	Explains: slices.Concat([]string{"node-deleted", "timer-failed"}, ofControlPlane, ofNoAPI),
}, {
	ID: "node-deleted", Severity: Fault, When: "A host has joined, and its Node is gone.",
	Meaning: "It runs no pods.", Next: fix + " If it was meant to go, run `kubejet node remove HOST`.",
	Explains: append([]string{"kube-proxy-down"}, ofNoAPI...), MendedBy: []step.Condition{step.KubeletSettled, step.Registered, step.CNIConfigured, step.RoutesSet},
}, {
	ID: "etcd-full", Severity: Fault, When: "etcd has reached its quota.",
	Meaning: "Running pods go on, and nothing can be created, changed or moved.",
	Next:    "Run `kubejet etcd defrag`.", Explains: slices.Concat(ofControlPlane, ofNoAPI),
}, {
	ID: "etcd-corrupt", Severity: Fault, When: "etcd has found its data damaged.",
	Meaning: "Running pods go on, and nothing can change.", Next: "Run `kubejet etcd restore FILE` with your newest backup.", Explains: slices.Concat(ofControlPlane, ofNoAPI),
}, {
	ID: "etcd-member-down", Severity: Fault, When: "A member of etcd does not run, or is cut off from the others.",
	Meaning: "With half or more of the members down, the API does not work. Running pods go on.", Next: fix + " If that does not help, correct what its log names.",
	OpenFirewall: "Allow TCP 2379 and 2380 between etcd's hosts.",
	Explains:     ofControlPlane, MendedBy: []step.Condition{step.EtcdUp, step.PodUp(spec.Etcd), step.APIServerBack},
}, {
	ID: "etcd-no-quorum", Severity: Fault, When: "Too few members of etcd reach each other.",
	Meaning:  "Running pods go on. Nothing can change, and a pod that fails is not replaced.",
	Next:     "Bring the other members back, and reset nothing. If they are gone for good, run `kubejet etcd backup FILE`, then `kubejet etcd restore FILE`.",
	Explains: slices.Concat(ofControlPlane, ofNoAPI),
}, {
	ID: "etcd-ghost-member", Severity: Fault, When: "etcd counts a member that no host runs.",
	Meaning: "The cluster survives fewer failures than its size suggests, and takes no new control plane.", Next: "Run `kubejet node remove HOST --dead`.",
}, {
	ID: "api-server-down", Severity: Fault, When: "A control plane's API server is not ready.",
	Meaning: "The other control planes carry on. With none left, nothing can change.", Next: fix,
	Explains: slices.Concat(ofControlPlane[1:], ofNoAPI), MendedBy: []step.Condition{step.PodUp(spec.APIServer)},
}, {
	ID: "api-down", Severity: Fault, When: "The API cannot be read, so the cluster's side was not examined.",
	Meaning: "Running pods go on, and nothing can change.", Next: "Run `kubejet apply`, which repairs the control planes.", Explains: append([]string{"controller-down"}, ofNoAPI...),
}, {
	ID: "controller-down", Severity: Fault, When: "A control plane's scheduler or controller manager does not run.",
	Meaning: "No new pod starts, unless another control plane takes the work over.", Next: fix, MendedBy: []step.Condition{step.PodUp(spec.ControllerManager), step.PodUp(spec.Scheduler)},
}, {
	ID: "api-unreachable", Severity: Fault, When: "A node reaches no control plane, or not the balancer, although the API is up.",
	Meaning:      "It misses changes to Services, and its pods are soon moved away.",
	Next:         "Check the network between HOST and the control planes, and any balancer. HOST's own firewall was not seen to drop this traffic.",
	OpenFirewall: "Allow the API's TCP port from HOST to the control planes and any balancer.", Explains: ofNoAPI,
}, {
	ID: "proxy-missing", Severity: Fault, When: "A worker has no local API proxy, as after a plain `kubeadm join`.",
	Meaning: "The node may be Ready and get pods, but they reach no Service and no DNS.", Next: fix, Explains: append([]string{"routes-missing"}, ofNoAPI...), MendedBy: workingProxy,
}, {
	ID: "proxy-stale", Severity: Fault, When: "A worker's API proxy lists other control planes than the cluster has.",
	Meaning: "The node is cut off as soon as those that it lists are down.", Next: fix, Explains: []string{"proxy-dead", "proxy-blocked"}, MendedBy: workingProxy,
}, {
	ID: "proxy-dead", Severity: Fault, When: "A worker's API proxy is installed and does not run.",
	Meaning: "The node is cut off from the API: it misses changes to Services, and its pods are soon moved away.", Next: fix, Explains: ofNoAPI, MendedBy: workingProxy,
}, {
	ID: "proxy-blocked", Severity: Fault, When: "A worker's API proxy runs, and nothing answers through it.",
	Meaning: "The node is cut off from the API: it misses changes to Services, and its pods are soon moved away.",
	Next:    "Run `kubejet apply --limit HOST`.", OpenFirewall: "On HOST, allow the API's TCP port on loopback in the firewall.", Explains: ofNoAPI,
}, {
	ID: "image-pull-failed", Severity: Fault, When: "A pod waits for an image. The finding says why.",
	Meaning: "The pods that need the image do not start.", Next: "Correct the error that this finding quotes. `kubejet mirror check` tries the cluster's own images.",
	Explains: []string{"kube-proxy-down"},
}, {
	ID: "kube-proxy-down", Severity: Fault, When: "kube-proxy does not run on a node.",
	Meaning: "Pods there do not reach new or changed Services.", Next: fix + " If that does not help, correct what its log names.",
	Explains: ofNoAPI, MendedBy: []step.Condition{step.KubeProxySet},
}, {
	ID: "kube-proxy-cut-off", Severity: Fault, When: "kube-proxy runs, and has no connection to the API.",
	Meaning:  "It shows as Running, but pods there do not reach new or changed Services.",
	Next:     fix + " If that does not help, run `kubectl -n kube-system delete pod -l k8s-app=kube-proxy --field-selector spec.nodeName=HOST`.",
	Explains: slices.Concat([]string{"services-unreachable"}, ofPods), MendedBy: []step.Condition{step.KubeProxySet},
}, {
	ID: "services-unreachable", Severity: Fault, When: "The API's own Service does not answer on a node.",
	Meaning: "Pods there reach no Service and no DNS.", Next: "Read the log of kube-proxy on HOST, and check that the host has a route for the Service range.",
	OpenFirewall: "On HOST, allow traffic to the Service range in the firewall.", Explains: ofPods,
}, {
	ID: "cni-config-missing", Severity: Fault, When: "A node has no usable config in `/etc/cni/net.d`.",
	Meaning: "No new pod can start there.", Next: fix, Explains: ofNetwork, MendedBy: []step.Condition{step.CNIConfigured, step.NetworkFilesPlaced},
}, {
	ID: "cni-program-missing", Severity: Fault, When: "A program that the CNI config names is not in `/opt/cni/bin`.",
	Meaning: "The node stays Ready and gets pods, and they hang in ContainerCreating.", Next: fix, Explains: ofNetwork, MendedBy: []step.Condition{step.CNIInstalled, step.NetworkFilesPlaced},
}, {
	ID: "routes-missing", Severity: Fault, When: "With the `bridge` network, a node has no route to another's pods.",
	Meaning: "Pods on the two nodes do not reach each other.", Next: fix, Explains: ofNetwork, MendedBy: []step.Condition{step.RoutingUp, step.RoutesSet},
}, {
	ID: "mtu-wrong", Severity: Fault, When: "The pod network's packets are too large for the node's own link.",
	Meaning: "Small requests work, and large ones or TLS handshakes hang.",
	Next:    "Give HOST's link the MTU that it had, or lower the network's MTU in the inventory and run `kubejet apply`.", Explains: []string{"large-packets-lost"},
}, {
	ID: "pods-cut-off", Severity: Fault, When: "Packets do not pass between a node and pods on others, as with a blocked overlay port.",
	Meaning: "Calls between pods on different nodes time out, although every node is Ready.", Explains: ofPods,
	Next:         "Read the log of the pod network's agent on HOST, and ask whether the network between the hosts carries the pod network's traffic.",
	OpenFirewall: "Allow the pod network's traffic on and between the hosts.",
}, {
	ID: "large-packets-lost", Severity: Fault, When: "Small packets pass between a node and pods on others, and large ones do not.",
	Meaning: "Small requests work, and large ones or TLS handshakes hang.",
	Next:    "Give the hosts and the switches between them the same MTU, or lower the network's MTU in the inventory and run `kubejet apply`.",
}, {
	ID: "dns-loop", Severity: Fault, When: "CoreDNS forwards to itself, and exits. It is a warning for a host on which it would.",
	Meaning:  "With no DNS pod left, no application can look a name up.",
	Next:     fix + " If that does not help, set upstream_dns_servers in the inventory to the site's name servers, and run `kubejet apply`.",
	Explains: []string{"dns-down"}, MendedBy: []step.Condition{step.CoreDNSApplied},
}, {
	ID: "node-not-ready", Severity: Fault, When: "A node is NotReady, and no other finding explains why.",
	Meaning: "It gets no new pods, and its own are moved away.", Next: "On HOST, read `journalctl -u kubelet -n 50`.", Explains: ofPods[1:],
}, {
	ID: "pods-do-not-start", Severity: Fault, When: "A test pod cannot start on a node, and no other finding explains why. The finding quotes its error.",
	Meaning: "The node is Ready and gets pods, and they do not start.", Next: "Correct the error that this finding quotes. `kubejet plan` shows whether the node's files differ from the inventory.",
	Explains: []string{"system-pod-failing", "dns-down"},
}, {
	ID: "webhook-down", Severity: Fault, When: "An admission webhook that has to approve each new pod does not answer.",
	Meaning: "Running pods go on, but a pod that stops is not replaced. Do not drain any node.", Next: "Bring the webhook's own pods back, or ask its owner to take it out.",
}, {
	ID: "system-pod-failing", Severity: Fault, When: "A pod of the cluster's own exits or does not start.",
	Meaning: "What that pod does for the cluster is missing on its node.", Next: "Correct the error that this finding quotes. `kubejet plan` shows whether its settings differ from the inventory.",
	Explains: []string{"dns-down"},
}, {
	ID: "dns-down", Severity: Fault, When: "No CoreDNS pod is ready.",
	Meaning: "No application can look a name up.", Next: fix + " If that does not help, see `kubectl -n kube-system describe deployment coredns`.", MendedBy: []step.Condition{step.CoreDNSApplied},
}, {
	ID: "dns-unreachable", Severity: Fault, When: "CoreDNS works, and the name server that a node's pods ask does not answer.",
	Meaning: "Pods there cannot look names up.", Next: "Run `kubejet apply`. If it has nothing to do, read the logs of the DNS cache and of kube-proxy on HOST.",
	OpenFirewall: "Allow port 53 to that address in HOST's firewall.",
}, {
	ID: "cluster-info-dead", Severity: Fault, When: "The server in the `cluster-info` ConfigMap does not answer.",
	Meaning: "Applications are not affected, but `kubeadm join` hangs.", Next: fix, MendedBy: []step.Condition{step.ClusterInfoSet},
}, {
	ID: "stray-manifest", Severity: Fault, When: "A second file in `/etc/kubernetes/manifests`, such as a `.bak`, defines a static pod again.",
	Meaning: "The kubelet may run the copy, so that changes and upgrades do not reach the pod.", Next: "On HOST, move the copy out of that folder.",
	Explains: []string{"static-pod-stale"},
}, {
	ID: "static-pod-stale", Severity: Fault, When: "A program of the control plane runs with other flags than its manifest has.",
	Meaning: "A setting is not in effect, and may take effect by surprise at the next restart.", Next: "On HOST, read `journalctl -u kubelet -n 50` for what is wrong with the manifest.",
}, {
	ID: "timer-failed", Severity: Fault, When: "The last run of the timer for backups, or of that for certificates, has failed.",
	Meaning: "There is no fresh backup, or the certificates will run out.", Next: "On HOST, correct the error that this finding quotes, and run `systemctl start UNIT`.",
}, {
	ID: "cordon-left", Severity: Fault, When: "A kubejet command stopped and left a node cordoned. Anyone else's cordon is a warning.",
	Meaning: "The node gets no new pods.", Next: "If no one is working on it, run `kubectl uncordon HOST`.",
}, {
	ID: "certificates-expiring", Severity: Warning, When: "A certificate runs out within 30 days, or a CA within half a year or before what it has signed.",
	Meaning: "On that day the parts of the cluster begin to refuse each other.", Next: "Run `kubejet certs renew`.",
}, {
	ID: "rotation-unfinished", Severity: Warning, When: "`certs rotate-ca` has begun, and was stopped or waits for a node.",
	Meaning: "The old credentials may still work.", Next: "Run `kubejet certs rotate-ca` again.",
}, {
	ID: "etcd-filling", Severity: Warning, When: "etcd's database has reached 80% of its quota.",
	Meaning: "Once it is full, nothing can be created, changed or moved.",
	Next:    "Run `kubejet etcd defrag`. If most of it is in use, raise etcd_quota_backend_bytes and run `kubejet apply`.",
}, {
	ID: "backup-stale", Severity: Warning, When: "The newest backup that kubejet has made is over eight days old, or a cluster of more than a day has none.",
	Meaning: "If the control planes are lost, so is all that the cluster has stored since.",
	Next:    "Run `kubejet etcd backup FILE`. For one each day, set kubejet_etcd_backup_schedule: daily and run `kubejet apply`.",
}, {
	ID: "pods-untried", Severity: Warning, When: "The cluster refuses the doctor's test pod.",
	Meaning: "A node on which pods cannot start may go unnoticed.", Next: "Have the cluster's admission policies allow pods with the label `kubejet.io/trial` in kube-system.",
}, {
	ID: "etcd-even", Severity: Warning, When: "etcd has an even number of members.",
	Meaning: "An even number of members survives no more failures than the odd number below it.", Next: "Add one more with `kubejet node add NAME`.",
}, {
	ID: "endpoint-single", Severity: Warning, When: "A worker's kubelet connects to one of several control planes directly.",
	Meaning: "The node turns NotReady whenever that control plane is down.", Next: "Run `kubejet apply --limit HOST`.",
}, {
	ID: "endpoint-tied", Severity: Warning, When: "A cluster that kubespray or kubeadm built has one of its control planes as its endpoint.",
	Meaning: "Applications are not affected, but plain `kubeadm join` and `kubeadm upgrade` rely on that control plane.",
	Next:    "Nothing needs to change: kubejet does not use it, and moves it when that control plane is removed.",
}, {
	ID: "change-unfinished", Severity: Warning, When: "A kubejet command changed a node and stopped before it had checked it, or is still running.",
	Meaning: "The change may not be in effect. A new node gets no pods until it has passed the network check.", Next: "Let that command finish, or run it again. If you do not know which it was, run `kubejet apply`.",
}, {
	ID: "node-unlisted", Severity: Warning, When: "A Node is not in the inventory.",
	Meaning: "It was not examined. If it was joined with plain kubeadm, its pods probably reach no Service.",
	Next:    "List HOST in the inventory, and run `kubejet doctor` again.",
}}

func depth(id string) int {
	return slices.IndexFunc(Kinds, func(kind Kind) bool { return kind.ID == id })
}

func kindOf(id string) Kind { return Kinds[depth(id)] }
