package spec

import "net/netip"

// Extras are what kubespray gives a node for features that kubejet does not install itself. Only a node of an adopted cluster has any.
type Extras struct {
	// Routers are the node's BGP peers. LocalAS is its own AS number, or 0 for the cluster's.
	Routers []Router
	LocalAS int
	// ReflectorGroup is the label's value by which Calico's route reflectors select the node.
	ReflectorGroup string
	// VolumeFolders are where the provisioner of local volumes looks for disks. VolumeMode is their mode, in octal.
	VolumeFolders []string
	VolumeMode    string
}

// Router is an entry of kubespray's variable peers.
type Router struct {
	Name    string
	Address netip.Addr
	AS      int
	// Global is set for a router that every node talks to.
	Global bool
	// Options are further fields of the BGPPeer's spec.
	Options map[string]any
}
